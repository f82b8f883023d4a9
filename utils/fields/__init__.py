"""What a dataclass declares: types, defaults and docstrings."""
