"""The memory of a run of Trainer, which the frameworks that are built on it share."""
