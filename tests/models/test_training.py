"""The trainers, the split and the measures, in this process."""

import io
from functools import partial
from typing import get_args

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageOps
from safetensors.numpy import save_file
from torch import nn

from app.evaluation import label_of
from app.service import open_backbones
from app.settings import Settings
from models.backbones.registry import RECORDS
from models.backbones.saved import SavedBackbones
from models.errors import ModelError
from models.pictures.decoding import decode
from models.runtimes.eager import build
from models.training import adapter, cnn, measures, split
from models.training.architectures import ACTIVATIONS, ARCHITECTURES, Cnn, load
from models.training.base import Course, Example, TrainingError
from models.training.loop import Loop, choose_device
from models.training.measures import Labelled
from models.training.metric import Scatter
from models.training.options import MAX_SIDE, MIN_SIDE, MIN_SIDES, Activation, Options
from models.weights import Places
from tests.lessons import classes, likeness, pairs
from tests.pictures import encoded


def examples(files, is_query=False):
    def picture(name, side):
        return decode(io.BytesIO(files[name]), side=side)

    return [Example(name, label_of(name), is_query, partial(picture, name)) for name in files]


@pytest.fixture
def course(tmp_path_factory):
    def make(base="reduced-cnn", taught=None, seed=0, progress=None, scratch=None, **options):
        scratch = scratch or tmp_path_factory.mktemp("scratch")
        return Course(
            RECORDS[base],
            open_backbones(Settings(data=scratch, **options.pop("settings", {}))),
            taught or examples(classes()),
            scratch,
            progress or (lambda *_: None),
            seed,
            Options(**options),
        )

    return make


def mean_precisions(learnt):
    return [measures.figures(each)["map"] for each in (learnt.review.before, learnt.review.after)]


def same_weights(one, other):
    return all(np.array_equal(each, other.arrays[key]) for key, each in one.arrays.items())


@pytest.mark.parametrize("base", ["reduced-cnn", "lenet5"])
def test_a_small_network_learns_from_scratch(course, base):
    learnt = cnn.train(course(base, examples(classes(8, 8)), epochs=80, side=32))
    before, after = mean_precisions(learnt)
    assert after > max(0.9, before)
    assert learnt.review.history[-1].loss < learnt.review.history[0].loss
    assert learnt.details["parameters"] < 1_000_000


@pytest.mark.parametrize("activation", get_args(Activation))
def test_each_activation_trains_and_is_the_one_that_loads(course, activation, tmp_path):
    learnt = cnn.train(course(activation=activation, epochs=4, side=32))
    assert learnt.review.history[-1].loss < learnt.review.history[0].loss
    save_file({key: each.copy() for key, each in learnt.arrays.items()}, tmp_path / "weights")
    network = load(
        tmp_path / "weights", "reduced-cnn", learnt.details["activation"], "32", "scratch"
    )
    assert {*map(type, network.modules())} & {*ACTIVATIONS.values()} == {ACTIVATIONS[activation]}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_architecture_takes_another_activation_and_any_side(name):
    for side in (MIN_SIDES.get(name, MIN_SIDE), 75, MAX_SIDE):
        with torch.device("meta"):
            network = Cnn(name, "tanh", side, published=False).eval()
            assert network(torch.zeros(2, 3, side, side)).shape == (2, network.width)
        assert {*map(type, network.modules())} & {*ACTIVATIONS.values()} == {nn.Tanh}


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "vgg16", "alexnet", "googlenet"])
@torch.no_grad()
def test_fine_tuning_starts_from_the_published_network(name, tmp_path):
    record, places = RECORDS[name], Places(Settings().cache, Settings().weights)
    torch.manual_seed(0)
    if not record.network.weights.revision:  # not on the hub, so they are generated
        options = {"init_weights": False} if name == "googlenet" else {}
        model = torchvision.models.get_model(name, **options)
        for weight in (each for each in model.parameters() if each.ndim == 4):
            nn.init.kaiming_normal_(weight)
        (tmp_path / name).mkdir()
        torch.save(model.state_dict(), tmp_path / name / record.network.weights.files[0])
        places = Places(tmp_path, tmp_path)
    published, network = build(record.network, places), Cnn(name, "relu", 224, published=True)
    network.adopt(published.body)
    pixels = torch.tensor(np.asarray(likeness(0, 0).resize((224, 224))))[None]
    mean, deviation = (torch.tensor(each) for each in cnn.normalisation(name, tuned=True))
    ours = network.eval()(((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2))
    assert torch.cosine_similarity(ours, published(pixels)).item() > 0.9999


def test_fine_tuning_moves_only_the_late_layers(course):
    lesson = course("resnet18", epochs=2, side=64)
    learnt = cnn.train(lesson)
    published = build(lesson.base.network, lesson.backbones.runtimes.options.places).body
    assert learnt.details["start"] == "pretrained"
    assert np.array_equal(learnt.arrays["early.0.weight"], published.conv1.weight)
    moved = learnt.arrays["late.0.1.conv2.weight"] - published.layer4[1].conv2.weight.numpy()
    assert 0 < np.abs(moved).max() < 0.01


def test_absent_weights_are_never_replaced_by_random_ones_unasked(course, tmp_path):
    (tmp_path / "alexnet").mkdir()
    with pytest.raises(ModelError, match=r"lacks alexnet.*--from-scratch"):
        cnn.train(course("alexnet", settings={"weights": tmp_path}))


def test_the_seed_decides_the_weights(course):
    first, again, other = (cnn.train(course(seed=seed, epochs=2, side=32)) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.parametrize("damaged", [False, True])
def test_an_interruption_changes_nothing(course, tmp_path, damaged):
    def interrupt(what, done, total):
        if what == "training" and done > total / 2:
            raise KeyboardInterrupt

    short = partial(course, epochs=6, side=32)
    with pytest.raises(KeyboardInterrupt):
        cnn.train(short(scratch=tmp_path, progress=interrupt))
    if damaged:
        (tmp_path / "checkpoint.safetensors").write_bytes(b"cut short")
    resumed = cnn.train(short(scratch=tmp_path))
    assert ("Resumed after epoch 3." in resumed.remarks) != damaged
    assert same_weights(resumed, cnn.train(short()))


@pytest.mark.parametrize(
    "findings",
    [
        [(loss, 0) for loss in (3, 2, 1, 2, 3, 4, 5, 0)],
        [(1, 0, 0.5), (3, 0, 0.9), (2, 0, 0.9), *[(0, 0, 0.8)] * 4, (0, 0, 1)],
    ],
    ids=["by loss", "by mAP and then loss"],
)
def test_training_stops_early_and_keeps_its_best_epoch(course, findings):
    learner, seen = nn.Linear(1, 1), []

    def validate():
        seen.append(learner.bias.item())
        return findings[len(seen) - 1]

    loop = Loop(course(), learner, torch.optim.AdamW(learner.parameters(), 0.1), 12, 1)
    loop.run(lambda: iter([(learner(torch.ones(1)).sum(), 0.0)]), validate)
    assert loop.remarks() == ["Stopped early: epoch 3 was the best of 7."]
    assert learner.bias.item() == seen[2] != seen[-1]


def test_cuda_is_used_when_there_is_one(course, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device(course()).type == "cuda"
    assert choose_device(course(settings={"device": "cpu"})).type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrainingError, match="no CUDA device"):
        choose_device(course(settings={"device": "cuda"}))


def test_a_cnn_trains_on_pairs_and_is_judged_on_new_ones(course):
    photos, sketches = pairs(range(15))
    taught = examples(photos) + examples(sketches, is_query=True)
    learnt = cnn.train(course(taught=taught, epochs=2, side=32))
    assert learnt.details["held_out"] == "whole labels"
    assert [(each.query.is_query, len(each.best)) for each in learnt.review.after] == [
        (True, 3)
    ] * 3


def test_an_adapter_learns_a_rematch_only_from_pairs(course):
    photos, sketches = pairs(range(8))
    paired = adapter.train(course("dinov2", examples(photos) + examples(sketches, is_query=True)))
    labelled = adapter.train(course("dinov2", examples(classes(2, 4))))
    assert min(paired.details["rematch"].values()) >= 0
    assert "rematch" not in labelled.details
    assert len(paired.review.after) == len(labelled.review.after) == 8


def test_the_metric_drops_what_varies_within_a_label():
    chance, labels = np.random.default_rng(0), np.arange(40).repeat(2)
    vectors = chance.normal(size=(40, 16))[labels] + chance.normal(0, 0.1, (80, 16))
    vectors[:, 0] += np.tile([6, -6], 40)  # sketch or photo
    vectors = vectors.astype(np.float32)
    new = Scatter(vectors[:50], labels[:50]).metric(0.1, emphasise=True)(vectors[50:])
    assert (new[::2] @ new[1::2].T).argmax(axis=1).tolist() == list(range(15))


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_never_split(course, seed):
    files = classes(3, 5)
    for label in range(3):
        original = likeness(label, 0)
        files[f"label{label}/same.png"] = files[f"label{label}/0.png"]
        files[f"label{label}/small.jpg"] = encoded(original.resize((64, 64)), "JPEG", quality=60)
        files[f"label{label}/mirrored.png"] = encoded(ImageOps.mirror(original))
    files["label1/misfiled.png"] = files["label0/0.png"]
    dealt, _, _ = split.read(course(taught=examples(files), seed=seed), lambda *_: None)
    fold = dict(zip(files, dealt.folds.tolist(), strict=True))
    assert dealt.summary()["duplicates"] == 10
    assert fold["label1/misfiled.png"] == fold["label0/0.png"]
    for label in range(3):
        copies = ("0.png", "same.png", "small.jpg", "mirrored.png")
        assert len({fold[f"label{label}/{name}"] for name in copies}) == 1


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 40), st.booleans()), min_size=8),
    st.booleans(),
)
def test_any_examples_are_split_soundly_or_refused(rows, has_queries):
    rows = [(0, 41, False), *rows]
    taught = [Example("", str(label), asks and has_queries, None) for label, _, asks in rows]
    looks = np.array([look for _, look, _ in rows])
    glances = np.random.default_rng(0).integers(0, 256, (42, 1, 8, 8, 3), np.uint8)[looks]
    try:
        dealt = split.deal(taught, glances, 0)
    except TrainingError as error:
        assert "too few examples" in str(error)
        return
    for fold in dealt.all_folds:
        trained, asked = dealt.trained(fold), dealt.asked(fold)
        assert len(trained) and len(asked)
        assert not set(looks[trained]) & set(looks[dealt.folds == fold])
        assert not (dealt.of_pairs and set(dealt.labels[trained]) & set(dealt.labels[asked]))


def test_bad_files_are_named_and_left_out(course):
    files = classes() | {"label0/broken.png": classes()["label0/0.png"][:60]}
    dealt, _, remarks = split.read(course(taught=examples(files)), lambda *_: None)
    assert len(dealt.examples) == len(files) - 1
    assert [each.partition(". ")[0] for each in remarks] == ["label0/broken.png is left out"]


@pytest.mark.parametrize(
    ("files", "message"),
    [(classes(1, 6), "two labels"), (classes(6, 1), "two labels"), (classes(2, 2), "too few")],
    ids=["one label", "one picture a label", "four pictures"],
)
def test_too_little_is_refused(course, files, message):
    with pytest.raises(TrainingError, match=message):
        cnn.train(course(taught=examples(files)))


def test_damaged_weights_are_named_and_saving_again_mends_them(tmp_path):
    save = partial(SavedBackbones(tmp_path).save, "mine", "dinov2", {"mean": np.ones(3)}, {})
    for damage in (lambda path: path.write_bytes(b"cut short"), lambda path: path.unlink()):
        saved = save()
        assert saved.arrays()["mean"].tolist() == [1, 1, 1]
        damage(saved.weights)
        with pytest.raises(ModelError, match="the weights of mine, is missing or damaged"):
            saved.arrays()


def test_the_measures_of_a_known_ranking():
    ranked = [Labelled(str(number), label) for number, label in enumerate("abab")]
    answers = [measures.judge(Labelled("", label), ranked) for label in "ab"]
    assert measures.figures(answers) == {"map": 0.6667, "top1": 0.5, "top5": 1, "top10": 1}
    assert measures.precision_curve(answers, [0, 0.5, 1]) == pytest.approx([0.75, 0.75, 7 / 12])
