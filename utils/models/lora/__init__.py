"""A model as peft sees it: modules under their names in transformers 5, and which of them get an adapter."""
