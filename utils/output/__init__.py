"""A resolved config as text or plain data: dumps, reports, schemas and help."""
