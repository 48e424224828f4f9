"""Failures of an index."""


class Gone(Exception):
    """Another process has dropped the index."""
