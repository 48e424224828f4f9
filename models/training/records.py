"""The backbones of this package."""

from models.backbones.record import Record
from models.errors import QueryError
from models.training.options import Options

RECORDS: tuple[Record, ...] = ()


def check_options(base: Record, options: Options) -> None:
    if options != Options():
        raise QueryError(
            f"{base.name} is not a CNN: it takes no epochs, side or activation, and does not "
            "train from scratch."
        )
