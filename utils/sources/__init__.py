"""Files, variables and flags, read into layers of raw values that know their origin."""
