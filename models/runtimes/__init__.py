"""Running a network: compiled for this processor, or in torch on a GPU."""
