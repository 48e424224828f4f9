"""A query's likely labels."""

import pytest

from app.search.labels import likely_labels
from tests.lessons import classes
from tests.pictures import png


def shares(names, scores):
    return {each.label: each.confidence for each in likely_labels(names, scores)}


def test_close_matches_share_the_vote_and_far_ones_have_none():
    found = shares(["dogs/1.png", "a/cats/1.png", "b/cats/2.png", "owls/1.png"], [0.8, 0.8, 0.8, 0])
    assert list(found)[:2] == ["cats", "dogs"]
    assert (found["cats"], found["dogs"]) == pytest.approx((2 / 3, 1 / 3), abs=1e-3)
    assert found.get("owls", 0) == 0


def test_a_picture_in_no_folder_takes_its_share_from_the_labels():
    assert shares(["loose.png", "cats/1.png"], [0.8, 0.8]) == {"cats": 0.5}
    assert shares(["loose.png"], [0.8]) == shares([], []) == {}


def test_a_search_names_what_it_shows_whatever_the_page(library):
    library.write(classes(3, 4)).index()
    query = classes(first=50)["label2/50.png"]
    labels = library.search(query, labels=2).labels
    assert (len(labels), labels[0].label) == (2, "label2")
    assert 1 >= labels[0].confidence > labels[1].confidence
    assert library.search(query, labels=2, k=1, offset=3).labels == labels
    assert library.search(query).labels == []


def test_a_flat_collection_has_no_labels(library):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    assert library.search(png(1), labels=3).labels == []
