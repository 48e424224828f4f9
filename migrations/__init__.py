"""Alembic revisions, applied at start-up. Their files are numbered in order: 0001_name.py."""
