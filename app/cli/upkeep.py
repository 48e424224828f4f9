"""`inkseek backbones`, `verify`, `backup`, `move-to-postgres` and `tokens`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from app.cli.options import AsJson, open_service

if TYPE_CHECKING:
    from app.tokens import Tokens

tokens = typer.Typer(help="Show and rotate the tokens.", no_args_is_help=True)


def backbones(as_json: AsJson = False) -> None:
    """List the models that a collection can be indexed with."""
    from app.catalog.backbones import list_backbones
    from app.cli.output import print_records
    from app.service import open_backbones
    from app.settings import Settings

    records = open_backbones(Settings()).records
    print_records(list_backbones(records), ("name", "size_mb", "licence", "purpose"), as_json)


def verify(
    repair: Annotated[bool, Option("--repair", help="Mend what can be mended.")] = False,
) -> None:
    """Look for drift between the files, the database and the indexes."""
    from app.catalog.verify import find_drift
    from app.cli.output import plain
    from app.errors import Refusal

    left = 0
    with open_service(bulk=True) as service:
        for drift in find_drift(service):
            print(plain(drift.what))
            try:
                if repair and drift.mend:
                    drift.mend()
                    print("  Mended.")
                    continue
            except Refusal as refusal:
                print(plain(f"  Not mended: {refusal}"))
            left += 1
    if left:
        raise Refusal(
            f"Problems left: {left}."
            + ("" if repair else " `inkseek verify --repair` mends what it can.")
        )
    print("The files, the database and the indexes agree.")


def backup(target: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Copy the database, uploads and tokens, even while a server runs."""
    from app.catalog.backup import back_up
    from app.cli.output import say

    with open_service() as service:
        back_up(service, target)
    say(f"Backed up. To restore, use {target}, or a copy of it, as INKSEEK_DATA.")


def move_to_postgres() -> None:
    """Move the data folder's SQLite database to the PostgreSQL in INKSEEK_DATABASE_URL."""
    from app.catalog import moving
    from app.cli.output import progress_bar, say
    from app.settings import Settings

    with progress_bar() as show:
        moving.move_to_postgres(Settings(), show)
    say("Moved. Keep INKSEEK_DATABASE_URL set, and INKSEEK_DATA as it is.")


@tokens.command()
def show(
    name: Annotated[Literal["admin", "read"], Argument(help="Which token.")] = "admin",
) -> None:
    """Print a token."""
    print(_tokens().get(name))


@tokens.command()
def rotate(
    name: Annotated[Literal["admin", "read"] | None, Argument(help="Both, if left out.")] = None,
) -> None:
    """Replace a token at once, which also signs every browser out."""
    names: list[Literal["admin", "read"]] = [name] if name else ["read", "admin"]
    for each in names:
        _tokens().rotate(each)
        print(f"Rotated. `inkseek tokens show {each}` prints the new {each} token.")


def _tokens() -> "Tokens":
    from app.settings import Settings
    from app.storage.files import DataFolder
    from app.tokens import Tokens

    settings = Settings()
    return Tokens(settings, DataFolder(settings.data))
