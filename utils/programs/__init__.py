"""What a Python file takes and uses, read from its syntax tree. Nothing here runs or imports that file."""
