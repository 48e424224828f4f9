"""The backbones of this package."""

from models.backbones.record import Record

RECORDS: tuple[Record, ...] = ()
