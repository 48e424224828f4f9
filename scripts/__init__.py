"""Scripts that rebuild the files in `models/assets`. Run one with `python -m scripts.NAME`."""
