"""Small files that ship with the models. `scripts/` rebuilds them."""

from pathlib import Path

PROJECTION = Path(__file__).with_name("siglip2-projection.npy")
CALIBRATION = Path(__file__).with_name("siglip2-calibration.safetensors")
