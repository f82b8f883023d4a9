"""The entry points of other libraries, on this engine."""
