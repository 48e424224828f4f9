"""Pictures to descriptions, and descriptions to a ranking."""
