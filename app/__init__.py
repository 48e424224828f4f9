"""The Inkseek service."""

import os

# These are read as the libraries load. Their idle threads would otherwise spin on the cores that
# inference needs, for the sake of matrices too small to gain from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
