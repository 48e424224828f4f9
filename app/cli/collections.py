"""`inkseek collections`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from app.cli.jobs import wait_for
from app.cli.options import AsJson, BackboneName, Regions, open_service

group = typer.Typer(help="Create, inspect, re-index and delete collections.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The collection's name.")]


@group.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the collections."""
    from app.catalog.collections import collection_info
    from app.cli.output import print_records

    with open_service() as service:
        found = [collection_info(service, each.id) for each in service.collections()]
    print_records(
        found, ("name", "backbone", "images", "pending", "failed", "missing", "folder"), as_json
    )


@group.command()
def show(name: Name = "default") -> None:
    """Print a collection's counts and its folder's state, as JSON."""
    from app.catalog.collections import collection_info
    from app.cli.output import print_json

    with open_service() as service:
        print_json(collection_info(service, name))


@group.command()
def create(
    name: Name,
    backbone: BackboneName = None,
    regions: Regions = None,
    folder: Annotated[
        Path | None, Option(help="A folder for the server or `inkseek index` to follow.")
    ] = None,
) -> None:
    """Create a collection."""
    from app.catalog.collections import create_collection

    with open_service() as service:
        print(f"Created {create_collection(service, name, backbone, folder, bool(regions)).name}.")


@group.command()
def delete(name: Name, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False) -> None:
    """Delete a collection with its uploads, tags and metadata. Its folder is not touched."""
    from app.catalog.collections import delete_collection

    with open_service() as service:
        service.collection(name)
        if yes or typer.confirm(f"Delete {name} with its uploads, tags and metadata?", abort=True):
            delete_collection(service, name)


@group.command()
def reindex(name: Name = "default", backbone: BackboneName = None, regions: Regions = None) -> None:
    """Build a collection's next generation, with the same backbone or another."""
    from app.ingest.indexing import request_reindex

    with open_service(bulk=True) as service:
        wait_for(service, request_reindex(service, name, backbone, regions))


@group.command()
def prune(name: Name = "default") -> None:
    """Forget the images whose files have gone, with their tags and metadata."""
    from app.catalog import collections

    with open_service() as service:
        print(f"Pruned {collections.prune(service, name)} missing images.")


@group.command()
def duplicates(name: Name = "default", as_json: AsJson = False) -> None:
    """List the groups of near-duplicates, largest first."""
    from app.cli.output import print_json, print_table
    from app.search.duplicates import duplicate_groups

    with open_service() as service:
        found = duplicate_groups(service, name, 0, sys.maxsize)
    if as_json:
        print_json(found)
    else:
        rows = (
            (number, each.id, each.title)
            for number, copies in enumerate(found.groups, start=1)
            for each in copies
        )
        print_table(("group", "id", "name"), rows)
