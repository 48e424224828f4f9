"""Re-matching a shortlist, by subject or by shape."""
