"""From a config.json to sizes, from sizes to a shape of blocks, and from a shape to its parameters."""
