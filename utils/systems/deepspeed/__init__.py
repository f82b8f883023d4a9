"""DeepSpeed's JSON file."""
