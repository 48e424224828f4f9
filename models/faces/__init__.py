"""Finding and aligning faces, and matching a sketch of one to photos."""
