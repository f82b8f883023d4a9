"""From a config.json to a shape, and from a shape to its parameters."""
