"""SQL, which is the truth, and the files in the data folder."""
