"""The one kind of rule, the vocabulary that rules are written in, and their runner."""
