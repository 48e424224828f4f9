"""Options that several commands share, and opening the service for one command."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from app.service import Service

CollectionName = Annotated[str, Option("--collection", "-c", help="The collection's name.")]
BackboneName = Annotated[str | None, Option("--backbone", "-b", help="One of `inkseek backbones`.")]
Regions = Annotated[
    bool | None, Option("--regions/--no-regions", help="Also find a query inside larger pictures.")
]
InBox = Annotated[str, Option(metavar="L,T,R,B", help="Use only this part of the picture.")]
EyesAt = Annotated[
    str, Option(metavar="X1,Y1,X2,Y2", help="Where a face's eyes are, if they are not found.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Moved = Annotated[bool, Option("--moved", help="The collection's folder has moved to FOLDER.")]
MatchKind = Annotated[
    Literal["subject", "shape"],
    Option("--match", help="What is drawn, in any style; or the very item, by its outline."),
]
InFolder = Annotated[str, Option("--folder", help="Only images under this subfolder.")]
WithTags = Annotated[
    list[str] | None, Option("--tag", help="Only images with this tag. Repeatable.")
]
WithValues = Annotated[
    list[str] | None,
    Option("--meta", metavar="KEY=VALUE", help="Only images with this metadata. Repeatable."),
]


def open_service(bulk: bool = False) -> "Service":
    from app.service import Service, open_backbones
    from app.settings import Settings

    settings = Settings()
    return Service(settings, open_backbones(settings, bulk))
