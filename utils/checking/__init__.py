"""Checking files as a linter does: a project's settings, the files in a folder, and the codes of problems."""
