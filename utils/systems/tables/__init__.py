"""What the systems share whose keys come from a table, and not from dataclasses of ours."""
