"""What a class declares: types, defaults and docstrings."""
