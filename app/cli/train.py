"""`inkseek train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.evaluate import ReportFile
from app.cli.options import AsJson, open_service
from models.training.options import Activation


def train(
    gallery: Annotated[Path, Argument(help="Pictures in one folder a label, or photos of pairs.")],
    queries: Annotated[
        Path | None, Argument(help="Pictures such as sketches, labelled in the same way.")
    ] = None,
    *,
    backbone: Annotated[str, Option("--backbone", "-b", help="The one to start from.")],
    name: Annotated[str, Option("--name", help="What to call the trained backbone.")],
    seed: Annotated[int, Option("--seed", help="Chooses the split and the first weights.")] = 0,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Ignore a CNN's pretrained weights.")
    ] = False,
    activation: Annotated[
        Activation | None, Option("--activation", help="Of a CNN trained from scratch.")
    ] = None,
    epochs: Annotated[int | None, Option("--epochs", help="The most, for a CNN.")] = None,
    side: Annotated[int | None, Option("--side", help="Of a CNN's input, in pixels.")] = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Train a backbone on your own labelled pictures or pairs. Run it again to resume."""
    from app.cli.output import print_json, print_table, progress_bar, say
    from app.training import run
    from app.training.order import Request

    request = Request(
        gallery=str(gallery),
        queries=str(queries) if queries else None,
        backbone=backbone,
        name=name,
        seed=seed,
        from_scratch=from_scratch,
        activation=activation,
        epochs=epochs,
        side=side,
    )
    with open_service() as service, progress_bar() as show:
        trained = run.train(service, request, show)
    if as_json:
        print_json(trained)
    elif {"before", "after"} <= set(validation := trained.details.get("validation", {})):
        print_table(
            (f"{validation['queries']} held out", "mAP", "top-1", "top-5", "top-10"),
            (
                (when, *(f"{share:.3f}" for share in validation[when].values()))
                for when in ("before", "after")
            ),
        )
    for remark in trained.remarks:
        say(remark)
    if report:
        report.write_bytes(Path(trained.report).read_bytes())
    say(f"Report: {report or trained.report}")
    say(f"Saved {name}. Use it with `inkseek index FOLDER --backbone {name}`.")
