"""From layers to one validated object, and back to text."""
