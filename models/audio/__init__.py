"""Recordings as pictures of their chroma, and finding other versions of a song."""
