"""The manual names every setting, route, command and backbone, and its links lead somewhere."""

import re
from pathlib import Path

import typer

from app.api.application import create_app
from app.cli.main import app as cli
from app.service import Service
from app.settings import Settings
from models.backbones.registry import RECORDS

ROOT = Path(__file__).parents[1]


def unmentioned(names, page):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if name not in text]


def commands(group, prefix="inkseek"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}"
            yield from (
                option
                for each in command.params
                for option in each.opts[:1]
                if option.startswith("-")
            )


def test_every_setting_is_documented():
    assert (
        unmentioned((f"`INKSEEK_{name.upper()}`" for name in Settings.model_fields), "settings.md")
        == []
    )


def test_every_command_and_option_is_documented():
    assert unmentioned(commands(typer.main.get_command(cli)), "cli.md") == []


def test_every_route_and_search_field_is_documented(tmp_path):
    with Service(Settings(data=tmp_path)) as service:
        schema = create_app(service).openapi()
    paths = {
        re.sub(r"{\w+_id}", "{id}", path): methods for path, methods in schema["paths"].items()
    }
    routes = [f"`{method.upper()} {path}`" for path, methods in paths.items() for method in methods]
    fields = [
        f"`{name}`"
        for form in ("SearchForm", "UploadForm")
        for name in schema["components"]["schemas"][form]["properties"]
    ]
    assert unmentioned(routes + fields, "api.md") == []


def test_every_backbone_is_documented():
    assert unmentioned((f"`{name}`" for name in RECORDS), "backbones.md") == []


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []
    assert set(pages[1:]) <= set(links)
