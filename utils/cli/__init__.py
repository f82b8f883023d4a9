"""The commands, and all printing and exiting."""
