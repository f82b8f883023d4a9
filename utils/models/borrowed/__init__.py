"""A count by the user's own transformers, for a model that no family describes."""
