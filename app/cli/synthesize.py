"""`inkseek synthesize`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from app.cli.options import EyesAt, InBox, open_service


def synthesize(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Pictures of faces.")],
    backbone: Annotated[
        str, Option("--backbone", "-b", help="A backbone that was trained from face-markov.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write <stem>.png for each.")],
    to: Annotated[Literal["sketch", "photo"], Option(help="What to make.")] = "sketch",
    box: InBox = "",
    eyes: EyesAt = "",
) -> None:
    """Turn photos of faces into sketches, or sketches into photos."""
    from app.cli.output import plain, say
    from app.search.search import parse_box, parse_eyes
    from app.synthesis import Synthesis, synthesize_files

    request, failed = Synthesis(backbone, to, parse_box(box), parse_eyes(eyes)), False
    with open_service() as service:
        for source, outcome in synthesize_files(service, request, images, out):
            if isinstance(outcome, Path):
                print(plain(outcome), flush=True)
            else:
                say(f"Error: {source}: {getattr(outcome, 'strerror', None) or outcome}")
                failed = True
    if failed:
        raise Exit(1)
