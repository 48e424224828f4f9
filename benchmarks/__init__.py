"""What produces each published figure. Run one with `python -m benchmarks.NAME`."""

import models  # noqa: F401  (turns telemetry off before any library loads)
