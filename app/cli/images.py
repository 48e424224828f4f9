"""`inkseek images`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from app.cli.options import AsJson, CollectionName, InFolder, WithTags, WithValues, open_service

if TYPE_CHECKING:
    from app.catalog.annotations import Annotations

group = typer.Typer(help="Add, list, annotate and delete images.", no_args_is_help=True)

ImageId = Annotated[int, Argument(metavar="ID", min=0, max=2**63 - 1)]
NewTags = Annotated[
    list[str] | None, Option("--tag", help="A tag. Repeatable; --tag '' leaves none.")
]
NewMetadata = Annotated[str | None, Option("--metadata", metavar="JSON", help="A JSON object.")]


@group.command()
def add(
    files: Annotated[list[Path], Argument(exists=True, dir_okay=False)],
    collection: CollectionName = "default",
    external_id: Annotated[str | None, Option(help="Your own id for the one file.")] = None,
    tag: NewTags = None,
    metadata: NewMetadata = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite an upload with the same id or name.")
    ] = False,
) -> None:
    """Copy pictures into a collection as uploads."""
    from app.cli.output import print_table, progress_bar
    from app.errors import Refusal
    from app.ingest.folders import display_name
    from app.ingest.uploads import PER_COMMIT, Result, Upload, add_uploads
    from app.storage.database import batches

    if external_id and len(files) > 1:
        raise Refusal("--external-id names one file.")
    annotations = _annotations(tag, metadata)
    results: list[Result] = []
    with open_service(bulk=True) as service, progress_bar() as show:
        for batch in batches(files, PER_COMMIT):
            with ExitStack() as stack:
                uploads = [
                    Upload(
                        display_name(bytes(Path(path.name))),
                        stack.enter_context(path.open("rb")),
                        external_id,
                        annotations,
                        replace,
                    )
                    for path in batch
                ]
                results += add_uploads(service, collection, uploads)
            show("adding", len(results), len(files))
        service.indexes.of(
            service.collection(collection)
        )  # so that the index file is saved current
    print_table(
        ("id", "outcome", "name", "error"),
        ((each.image and each.image.id, each.outcome, each.name, each.refusal) for each in results),
    )
    if refused := sum(bool(each.refusal) for each in results):
        raise Refusal(f"{refused} of {len(results)} files were refused.")


@group.command()
def replace(image_id: ImageId, file: Path, collection: CollectionName = "default") -> None:
    """Give an upload a new picture. It keeps its id, name, tags and metadata."""
    from app.ingest.uploads import replace_upload

    with open_service() as service, file.open("rb") as content:
        replace_upload(service, collection, image_id, content)


@group.command("list")
def list_(
    collection: CollectionName = "default",
    status: Annotated[
        Literal["pending", "ready", "failed", "missing", "excluded"] | None,
        Option(help="Only these."),
    ] = None,
    folder: InFolder = "",
    tag: WithTags = None,
    meta: WithValues = None,
    after: Annotated[int, Option(min=0, max=2**63 - 1, help="Start after this id.")] = 0,
    limit: Annotated[int, Option(min=1, max=10**9, help="The most to print.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List images in order of id, a page at a time."""
    from app.catalog.images import list_images
    from app.cli.output import print_json, print_table, say
    from app.search.filters import Filter
    from app.storage.tables import PRESENT, Status

    with open_service() as service:
        narrowing = Filter.parse(folder, tag or (), meta or ())
        page = list_images(
            service, collection, [Status(status)] if status else PRESENT, narrowing, after, limit
        )
    if as_json:
        return print_json(page)
    print_table(
        ("id", "status", "name", "tags", "error"),
        (
            (each.id, each.status, each.title, ", ".join(each.tags), each.error)
            for each in page.images
        ),
    )
    if page.next:
        say(f"{page.total} in all. The next page is --after {page.next}.")


@group.command()
def show(image_id: ImageId, collection: CollectionName = "default") -> None:
    """Print an image's record, as JSON."""
    from app.catalog.images import get_image
    from app.cli.output import print_json

    with open_service() as service:
        print_json(get_image(service, collection, image_id))


@group.command()
def annotate(
    image_id: ImageId,
    collection: CollectionName = "default",
    tag: NewTags = None,
    metadata: NewMetadata = None,
) -> None:
    """Set an image's tags, its metadata or both."""
    from app.catalog.images import annotate_image
    from app.cli.output import print_json

    with open_service() as service:
        print_json(annotate_image(service, collection, image_id, _annotations(tag, metadata)))


@group.command("import")
def import_(
    file: Annotated[Path, Argument(help="A CSV file with a name, file or path column.")],
    collection: CollectionName = "default",
    encoding: Annotated[
        str | None, Option(help="Needed only outside UTF-8, UTF-16 and Windows-1252.")
    ] = None,
) -> None:
    """Add tags and metadata from a spreadsheet."""
    from app.catalog.spreadsheets import import_csv
    from app.cli.output import say

    with open_service() as service, file.open("rb") as content:
        report = import_csv(service, collection, content, encoding)
    for name in report.unknown:
        say(f"No image is called {name}")
    print(
        f"{report.updated} images updated, {report.unchanged} unchanged, {len(report.unknown)} "
        "names unknown."
    )


@group.command()
def delete(
    image_ids: Annotated[list[int], Argument(metavar="ID...", min=0, max=2**63 - 1)],
    collection: CollectionName = "default",
) -> None:
    """Remove uploads, or exclude a folder's images. A folder's files are not touched."""
    from app.catalog.images import delete_image

    with open_service() as service:
        for image_id in image_ids:
            delete_image(service, collection, image_id)


@group.command()
def restore(image_id: ImageId, collection: CollectionName = "default") -> None:
    """Undo the deletion of a folder's image."""
    from app.catalog.images import restore_image

    with open_service() as service:
        restore_image(service, collection, image_id)


def _annotations(tags: list[str] | None, metadata: str | None) -> "Annotations":
    from pydantic import TypeAdapter

    from app.catalog.annotations import Annotations, Metadata

    return Annotations(
        tags=None if tags is None else [tag for tag in tags if tag],
        metadata=None if metadata is None else TypeAdapter(Metadata).validate_json(metadata),
    )
