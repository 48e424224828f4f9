"""Failures whose message is written for the user."""


class PictureError(Exception):
    """The bytes give no picture that can be described."""


class SetupError(PictureError):
    """The picture may be sound, but a limit or a missing extra stops it being read here."""


class QueryError(Exception):
    """The backbone cannot answer this kind of query."""


class ModelError(Exception):
    """A model's weights cannot be had, or cannot be run."""
