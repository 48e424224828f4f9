"""Doodles from Google's Quick, Draw! (CC BY 4.0), as JSON lines with `word` and `drawing`."""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image


def read_doodles(path: Path) -> tuple[list[str], list[Image.Image]]:
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return [record["word"].lower() for record in records], [
        _draw(record["drawing"]) for record in records
    ]


def _draw(strokes: list[list[list[float]]]) -> Image.Image:
    lines = [np.array(stroke[:2]).T for stroke in strokes]
    points = np.concatenate(lines)
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    placed = [(line - low - extent / 2) / max(extent.max(), 1) * 210 + 128 for line in lines]
    canvas = np.full((256, 256), 255, np.uint8)
    cv2.polylines(
        canvas,
        [(16 * line).astype(np.int32) for line in placed],
        False,
        (0,),
        2,
        cv2.LINE_AA,
        shift=4,
    )
    return Image.fromarray(canvas).convert("RGB")
