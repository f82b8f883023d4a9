"""A job as a whole: the script that starts it, its launcher, and the files that name one another."""
