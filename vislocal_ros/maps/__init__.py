"""The stored map."""
