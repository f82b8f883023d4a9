"""A framework's keys as data, and the reading of files and flags against them."""
