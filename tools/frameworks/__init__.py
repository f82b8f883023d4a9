"""For each framework, how its keys are read from one of its releases. tools/key_tables.py runs these."""
