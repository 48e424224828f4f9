"""Finds a fragment inside a larger picture. docs/regions.md has the method."""
