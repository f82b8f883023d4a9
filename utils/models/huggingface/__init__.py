"""A Hugging Face config.json, as transformers 4 and 5 write it, turned into the keys of the `model` section."""
