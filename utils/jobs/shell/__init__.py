"""Shell scripts, read and never run: which commands they would start, and with which words."""
