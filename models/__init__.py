"""Bytes to pictures to descriptions. Importing the package turns library telemetry off."""

import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO reports its own import unless this one fails, and then it uses a silent stand-in.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
