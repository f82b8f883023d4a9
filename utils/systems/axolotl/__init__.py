"""Axolotl's YAML file."""
