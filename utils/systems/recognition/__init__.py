"""Which system some files are written for, judged by their keys."""
