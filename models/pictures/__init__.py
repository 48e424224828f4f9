"""The one decoder behind queries, indexing and thumbnails."""
