"""Hands the open cases out, in files or one at a time."""
