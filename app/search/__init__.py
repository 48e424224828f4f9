"""The one search function, and the indexes that it reads."""
