"""`inkseek eval`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from app.cli.options import AsJson, MatchKind, Regions

CURVE_RANKS = (1, 2, 3, 5, 10, 20, 50, 100)  # those of the match curve that are printed


def _writable(path: Path | None) -> Path | None:
    """So that a slip in the path is found before the long work, and not after it."""
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise BadParameter(f"{path.parent} is not a folder that can be written to.")
    return path


ReportFile = Annotated[
    Path | None,
    Option(
        "--report",
        metavar="FILE.html",
        help="Write a report, with charts and pictures, to this file.",
        dir_okay=False,
        writable=True,
        callback=_writable,
    ),
]


def evaluate(
    gallery: Annotated[Path, Argument(help="Pictures in one folder a label.")],
    queries: Annotated[
        Path | None, Argument(help="The same; without it, each gallery picture queries the others.")
    ] = None,
    backbones: Annotated[
        list[str] | None, Option("--backbone", "-b", help="Repeat it to compare several.")
    ] = None,
    match: MatchKind = "subject",
    regions: Regions = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Measure backbones on labelled pictures, leaving your collections alone."""
    from app import evaluation
    from app.cli.output import print_json, print_table, progress_bar, say
    from app.service import open_backbones
    from app.settings import Settings
    from models.backbones.registry import DEFAULT

    settings, trial, results = (
        Settings(),
        evaluation.Trial(gallery, queries, match, bool(regions)),
        [],
    )
    shelf = open_backbones(settings, bulk=True)
    names = list(dict.fromkeys(backbones or [DEFAULT]))
    for name in names:
        shelf[name].load()  # so that a wrong name or absent weights fail before the long work
    for name in names:
        with progress_bar() as show:
            results.append(evaluation.evaluate(settings, shelf, trial, name, show))

    for each in results:
        if each.remark:
            say(each.remark)
    if as_json:
        print_json(results)
    else:
        print_table(
            ("backbone", "mAP", "top-1", "top-5", "top-10", "ms/picture"),
            (
                (
                    each.backbone,
                    *(f"{share:.3f}" for share in (each.map, each.top1, each.top5, each.top10)),
                    each.ms_per_picture,
                )
                for each in results
            ),
        )
        ranks = [rank for rank in CURVE_RANKS if rank <= min(len(each.cmc) for each in results)]
        print()
        print_table(
            ("found by rank", *map(str, ranks)),
            ((each.backbone, *(f"{each.cmc[k - 1]:.3f}" for k in ranks)) for each in results),
        )
    if report:
        from app.reports.comparison import comparison
        from app.reports.page import render

        report.write_bytes(render(comparison(settings, shelf, trial, results)))
        say(f"Report: {report}")
