"""An image's tags and metadata."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import delete, insert, update

from app.search.filters import facet_digests
from app.storage.revisions import Revision
from app.storage.tables import facets, images

MAX_METADATA_BYTES = 65_536
MAX_DEPTH = 32
ONE_LINE = r"^[^\x00-\x1f]*$"


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [metadata]
    for _ in range(MAX_DEPTH):
        nests = [
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        ]
        level = [inner for nest in nests for inner in nest]
    if level:
        raise ValueError(f"metadata is nested more than {MAX_DEPTH} deep")
    if len(json.dumps(metadata, ensure_ascii=False, allow_nan=False).encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"metadata is over {MAX_METADATA_BYTES} bytes")
    return metadata


Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=ONE_LINE)
]
Tags = Annotated[
    list[Label], Field(max_length=200), AfterValidator(lambda tags: list(dict.fromkeys(tags)))
]
Metadata = Annotated[dict[str, Any], AfterValidator(_storable)]


class Annotations(BaseModel):
    """A part that is given replaces what is stored. A part that is left out stays."""

    model_config = ConfigDict(extra="forbid")

    tags: Tags | None = Field(None, examples=[["cat", "approved"]])
    metadata: Metadata | None = Field(None, examples=[{"artist": "Ada", "year": 1998}])


def annotate(revision: Revision, image: Any, annotations: Annotations) -> bool:
    """Apply annotations to an image's row, and say whether they changed it."""
    tags = image.tags if annotations.tags is None else annotations.tags
    metadata = image.metadata if annotations.metadata is None else annotations.metadata
    # Python holds 1, 1.0 and true equal, and JSON does not.
    if json.dumps([tags, metadata]) == json.dumps([image.tags, image.metadata]):
        return False
    connection = revision.connection
    connection.execute(
        update(images).where(images.c.id == image.id), {"tags": tags, "metadata": metadata}
    )
    connection.execute(delete(facets).where(facets.c.image_id == image.id))
    if digests := facet_digests(revision.collection.id, tags, metadata):
        connection.execute(
            insert(facets), [{"image_id": image.id, "digest": each} for each in digests]
        )
    revision.touched.add(image.id)
    return True
