import io
import re
import unicodedata

import pytest

from app.catalog.spreadsheets import import_csv
from app.errors import Refusal
from app.search.filters import Filter
from tests.pictures import png

pytestmark = pytest.mark.on("sqlite", "postgres")

CLEAN = 'name,tags,artist,number\ncats/café.png,"cat, ink",Zoë,007\ndog.png,,"Smith, J.",\n'
SAVED = {
    "clean": CLEAN.encode(),
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Unicode text": re.sub(",(?! )", "\t", CLEAN).encode("utf-16"),
    "semicolons": ("sep=;\n" + re.sub(",(?! )", ";", CLEAN).replace("name", '"Name"')).encode(),
    "titled and padded": ("Catalogue,,,\n,,,\n" + CLEAN.replace("\n", ",,\n") + ",,,\n\n").encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Windows paths": CLEAN.replace("cats/", "cats\\").encode(),
    "bare names": CLEAN.replace("cats/", "").encode(),
    "decomposed names": CLEAN.replace("café", unicodedata.normalize("NFD", "café")).encode(),
}


@pytest.fixture
def catalogue(library):
    library.write(
        {"cats/café.png": png(1), "dog.png": png(2), "a/twin.png": png(3), "b/twin.png": png(4)}
    ).index()
    return library


def load(library, content, encoding=None):
    return import_csv(library.service, "default", io.BytesIO(content), encoding)


def test_every_way_of_saving_gives_the_same_values(catalogue):
    assert load(catalogue, SAVED["clean"]).updated == 2
    cat, dog = catalogue.images()["cats/café.png"], catalogue.images()["dog.png"]
    assert (cat.tags, cat.metadata, dog.metadata) == (
        ["cat", "ink"],
        {"artist": "Zoë", "number": "007"},
        {"artist": "Smith, J."},
    )
    assert catalogue.names(png(2), filter=Filter(values=(("number", "007"),))) == ["cats/café.png"]
    reports = {form: load(catalogue, content).model_dump() for form, content in SAVED.items()}
    assert reports == {form: {"updated": 0, "unchanged": 2, "unknown": []} for form in SAVED}


def test_unknown_names_are_reported_and_an_encoding_can_be_named(catalogue):
    report = load(catalogue, "file,artist\ndog.png,Илья\ngone.png,x\n".encode("cp1251"), "cp1251")
    assert (report.unknown, catalogue.images()["dog.png"].metadata) == (
        ["gone.png"],
        {"artist": "Илья"},
    )


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "No header"),
        (b"dog.png,Ada\n", "No header"),
        (b"PK\x03\x04", "workbook"),
        (b"name,artist\ndog.png,Smith, J.\n", "Line 2 has a value under no heading"),
        (b'name,artist\ndog.png,"Ada\ntwin.png,Bo\n', "not CSV"),
        (b"name,artist\ndog.png,Ada\ndog.png,Bo\n", "Line 3 gives dog.png a second value"),
        (b"name,artist\ndog.png,Ada\ntwin.png,Bo\n", "Line 3: 2 files are called twin.png"),
    ],
)
def test_an_unclear_file_is_refused_whole(catalogue, content, reason):
    with pytest.raises(Refusal, match=reason):
        load(catalogue, content)
    assert catalogue.images()["dog.png"].metadata == {}
