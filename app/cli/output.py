"""Results go to standard output, and progress and remarks to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from app.errors import as_refusal, explain


def plain(value: object) -> str:
    """A file's name must not be able to move the cursor or recolour the terminal."""
    text = "" if value is None else str(value)
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(remark: str) -> None:
    print(plain(remark), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(to_json(value, indent=2).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing is wrapped or cut, so that names can be copied and piped."""
    from rich.cells import cell_len

    lines = [list(headings), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(line, widths, strict=True)
            ).rstrip()
        )


def print_records(records: Sequence[Any], fields: Sequence[str], as_json: bool) -> None:
    """Whole as JSON, or these fields as a table."""
    if as_json:
        print_json(records)
    else:
        print_table(fields, ([getattr(record, field) for field in fields] for record in records))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function of what is being done, how much is done, and the total."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TaskID,
        TextColumn,
        TimeRemainingColumn,
    )

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    bar = Progress(
        *columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False
    )
    tasks: dict[str, TaskID] = {}

    def show(what: str, done: int, total: int) -> None:
        if not total:
            return
        if what not in tasks:
            bar.start()
            tasks[what] = bar.add_task(plain(what))
        bar.update(tasks[what], completed=done, total=total)

    try:
        yield show
    finally:
        if tasks:
            bar.stop()


def message_for(error: Exception) -> str | None:
    """None for a fault in Inkseek, whose traceback should be seen."""
    if isinstance(error, ValidationError):
        if error.title != "Settings":
            return explain(error.errors())
        named = ((f"INKSEEK_{each['loc'][0]}".upper(), each["msg"]) for each in error.errors())
        return "; ".join(map(": ".join, named)) + "."
    if refusal := as_refusal(error):
        return str(refusal)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return None
