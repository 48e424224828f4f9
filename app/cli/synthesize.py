"""`inkseek synthesize`."""


def synthesize() -> None:
    """Not built yet."""
