"""Integer arithmetic on model shapes and parallel layouts. It knows nothing of files."""
