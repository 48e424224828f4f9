"""The `inkseek` command."""

import io
import logging
import sys

import typer

from app.cli import (
    collections,
    evaluate,
    images,
    index,
    jobs,
    search,
    serve,
    synthesize,
    train,
    upkeep,
)

app = typer.Typer(
    help="Search pictures by what is drawn in them. Settings are INKSEEK_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (serve.serve, serve.demo, serve.worker, index.index, search.search):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
for chore in (
    train.train,
    synthesize.synthesize,
    upkeep.backbones,
    upkeep.verify,
    upkeep.backup,
    upkeep.move_to_postgres,
):
    app.command()(chore)
app.add_typer(collections.group, name="collections")
app.add_typer(images.group, name="images")
app.add_typer(jobs.group, name="jobs")
app.add_typer(upkeep.tokens, name="tokens")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the locale cannot spell
    logging.basicConfig(format="%(message)s")
    logging.getLogger("inkseek").setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        from app.cli.output import message_for, say

        if (message := message_for(error)) is None:
            raise
        say(f"Error: {message}")
        sys.exit(1)
