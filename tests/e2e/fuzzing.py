"""Loaded by schemathesis, whose own validator raises on the wrapper that it puts around bytes."""

import schemathesis
from hypothesis import strategies as st

schemathesis.openapi.format("binary", st.text())
