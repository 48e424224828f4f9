"""An index on disk: a zip of arrays, whose checksums reveal damage."""

import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import faiss
import numpy as np
from numpy.typing import NDArray

from index.faiss_index import FaissIndex, Frozen

FORMAT = 1

Arrays = dict[str, NDArray[Any]]


def write_index(file: BinaryIO, frozen: Frozen, stamp: dict[str, Any], extras: Arrays) -> None:
    """`extras` are kept beside the vectors, under the same stamp."""
    source = frozen.source
    with zipfile.ZipFile(file, "w") as archive:
        count = 0
        for count, (ids, halves) in enumerate(frozen.chunks(), start=1):
            _write(archive, f"ids{count}", ids)
            _write(archive, f"vectors{count}", halves)
        if frozen.sieve is not None:
            _write(archive, "sieve", frozen.sieve)
        for name, array in extras.items():
            _write(archive, f"extra/{name}", array)
        header = {
            "extras": list(extras),
            "format": FORMAT,
            "stamp": stamp,
            "dimension": source.rows.dimension,
            "rows": len(frozen.ids),
            "chunks": count,
            "trained_on": source.trained_on,
        }
        archive.writestr("header", json.dumps(header))


def read_index(path: Path) -> tuple[FaissIndex, dict[str, Any], Arrays] | None:
    """The index, its stamp and its extras, or None if it is absent or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header"))
            if header["format"] != FORMAT:
                return None
            coarse = (
                faiss.deserialize_index(_read(archive, "sieve")) if header["trained_on"] else None
            )
            index = FaissIndex(header["dimension"], coarse, header["trained_on"])
            index.rows.reserve(header["rows"] * 9 // 8)
            for number in range(1, header["chunks"] + 1):
                index.append(_read(archive, f"ids{number}"), _read(archive, f"vectors{number}"))
            return (
                index,
                header["stamp"],
                {name: _read(archive, f"extra/{name}") for name in header["extras"]},
            )
    except Exception:  # damage shows as almost any exception, and the remedy is always to rebuild
        return None


def _write(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        np.save(member, array)


def _read(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member)
        if member.read(1):  # the checksum is verified only at the member's end
            raise ValueError(f"{name} is longer than its header says")
        return np.asarray(array)
