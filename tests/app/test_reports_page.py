"""What a report holds, and that it is one inert file."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

from app.reports.confusion import MAX_LABELS, confusion
from app.reports.page import Entry, Report, render
from models.training.measures import Labelled, judge
from tests.lessons import written
from tests.pictures import png

MARKUP = '<script>alert("$1$")<'
HISTORY = dict.fromkeys(("loss", "accuracy", "validation_loss", "validation_accuracy"), (0.9, 0.5))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    @property
    def pictures(self):
        return {each["alt"]: each["src"] for tag, each in self.elements if tag == "img"}


def page_of(folder, record):
    cat, other, dog, lost = (
        Labelled(f"{label}/{number}.png", label)
        for number, label in enumerate(["cat", "cat", MARKUP, "cat"])
    )
    written(folder, {each.name: png(seed) for seed, each in enumerate([cat, other, dog])})
    answers = [judge(cat, [dog, other]), judge(other, [cat, dog]), judge(lost, [])]
    entries = [Entry(name, answers, 1.5, 47, record) for name in ("one", MARKUP)]
    paths = {each: each.name.encode() for each in (cat, other, dog, lost)}
    return Page(render(Report(MARKUP, "", [MARKUP], entries, [folder], paths, 10**6)))


def test_a_report_has_its_figures_charts_and_worst_queries(tmp_path):
    page = page_of(tmp_path, {"history": HISTORY, "epoch_kept": 2})
    assert set(page.pictures) == {
        *("Accuracy", "Loss", "Accuracy by epoch", "Loss by epoch"),
        *("Precision and recall", "Cumulative match curve"),
        *("cat/0.png", "cat/1.png", f"{MARKUP}/2.png"),
    }
    row = page.texts[page.texts.index("one") :]
    assert [*filter(None, row)][1:7] == ["0.500", "0.333", "0.667", "0.667", "1.5", "47"]
    assert {"1 of 3", "No picture", "It could not be searched with."} <= set(page.texts)


def test_a_report_loads_nothing_and_keeps_names_as_text(tmp_path):
    page = page_of(tmp_path, {})
    assert not {tag for tag, _ in page.elements} & {"script", "link", "iframe", "a"}
    assert all(each.startswith("data:image/") for each in page.pictures.values())
    assert MARKUP in page.texts
    chart = base64.b64decode(page.pictures["Precision and recall"].partition(",")[2])
    assert MARKUP in ElementTree.fromstring(chart).itertext()


def test_a_large_confusion_matrix_keeps_the_labels_in_mistakes():
    labels = [Labelled("", f"{number:03}") for number in range(100)]
    answers = [judge(each, [each]) for each in labels] + [judge(labels[98], [labels[99]])]
    matrix = confusion(answers)
    assert (len(matrix.labels), matrix.left_out) == (MAX_LABELS, 100 - MAX_LABELS)
    assert matrix.labels[-2:] == ["098", "099"]
    assert matrix.mistakes == [("098", "099", 1)]
