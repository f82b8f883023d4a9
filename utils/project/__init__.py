"""A repository: its settings, its files, and which system each file is for."""
