"""Every registered backbone, against torch and against its golden vector."""

import io
import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from safetensors.torch import save_file

from app.settings import Settings
from benchmarks.processes import cli
from models.backbones.registry import POOLED, PRETRAINED, RECORDS
from models.backbones.saved import SavedBackbones
from models.backbones.shelf import Backbones
from models.errors import ModelError
from models.pictures.decoding import decode
from models.ranking.rematch import unit
from models.ranking.shape import overlap
from models.runtimes import export
from models.runtimes.base import RuntimeOptions
from models.runtimes.compiled import prepare
from models.runtimes.eager import EagerRuntime, build
from models.runtimes.turns import Turns
from models.weights import Places, Weights
from tests.pictures import cartoon, encoded, scene

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
PLACES = Places(Settings().cache, Settings().weights)
UNTRAINED = SavedBackbones(PLACES.cache / "none")
PIXELS = np.stack([cartoon("cat", 224), cartoon("bicycle", 224), scene(1, (224, 224))])
# Their published weights are on a host that CI cannot reach, so their loaders get generated ones.
GENERATED = {
    "alexnet": torchvision.models.AlexNet,
    "googlenet": lambda: torchvision.models.GoogLeNet(init_weights=False),
}


def in_torch(network, places=PLACES, half=False):
    return unit(EagerRuntime(build(network, places), "cpu", half, Turns()).run(PIXELS, urgent=True))


def described(name):
    backbone = Backbones(RuntimeOptions(PLACES), UNTRAINED)[name]
    return backbone, backbone.describe([decode(io.BytesIO(encoded(cartoon("cat"))))], urgent=True)[
        0
    ]


def summary(vector):
    """32 numbers that move when the vector does."""
    return unit(np.random.default_rng(0).normal(size=(32, len(vector))) @ vector)


@pytest.mark.parametrize("name", PRETRAINED)
def test_the_compiled_model_agrees_with_torch(name, tmp_path):
    record, places = RECORDS[name], PLACES
    if name in GENERATED:
        torch.manual_seed(0)
        model = GENERATED[name]()
        for weight in (each for each in model.parameters() if each.ndim > 1):
            torch.nn.init.kaiming_normal_(weight)
        (tmp_path / name).mkdir()
        torch.save(model.state_dict(), tmp_path / name / record.network.weights.files[0])
        places = Places(tmp_path / "cache", tmp_path)
    compiled = unit(
        Backbones(RuntimeOptions(places, "cpu"), UNTRAINED)
        .runtimes.get(record.network)
        .run(PIXELS, urgent=True)
    )
    expected = in_torch(record.network, places)
    assert compiled.shape == (3, record.width)
    assert np.vecdot(compiled, expected).min() > 0.985
    assert (compiled @ expected.T).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", sorted(set(PRETRAINED) - GENERATED.keys()))
def test_descriptions_have_not_drifted(name):
    """If this fails on purpose, raise RECIPE and store the new values, so that collections
    re-embed.
    """
    backbone, description = described(name)
    assert backbone.fingerprint == GOLDEN[name]["fingerprint"]
    assert (
        summary(backbone.transform(description["subject"].vectors[0])) @ GOLDEN[name]["vector"]
        > 0.98
    )
    assert overlap(description["shape"].vectors[0, ::17], np.array(GOLDEN["outline"])) > 0.99


def test_the_rearranged_siglip_tower_is_the_published_one(monkeypatch):
    network = RECORDS["siglip2"].network
    published = in_torch(replace(network, builder=POOLED, arguments=("SiglipVisionModel",)))
    assert np.vecdot(in_torch(network), published).min() > 0.97
    assert np.vecdot(in_torch(network, half=True), published).min() > 0.97
    monkeypatch.setattr("models.networks.siglip.MERGES", {})
    assert np.vecdot(in_torch(network), published).min() > 0.9999


@pytest.mark.parametrize(
    ("features", "setting", "expected"),
    [
        ({"avx512_vnni": True, "avx512_bf16": True}, "auto", ["int8", "bf16", "f32"]),
        ({"avx512_vnni": True, "avx512_bf16": True}, "bf16", ["bf16", "f32"]),
        ({"avx_vnni": True}, "auto", ["int8", "f32"]),
        ({"avx2": True}, "auto", ["f32"]),
        ({"neon": True, "dot": True}, "int8", ["f32"]),
    ],
)
def test_precision_follows_the_processor(monkeypatch, features, setting, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert (
        export.candidates(RuntimeOptions(PLACES, precision=setting), quantizable=True) == expected
    )


def test_int8_is_not_trusted_where_it_saturates(tmp_path, monkeypatch):
    """The kernels are held to AVX2 while the processor still claims more, as on some virtual
    machines.
    """
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    cli(tmp_path / "data", "collections", "create", "default", cache=tmp_path)
    assert [each.read_text() for each in tmp_path.glob("compiled/*/precision")] == ["f32"]


def test_a_damaged_compiled_model_is_prepared_again(tmp_path):
    options, network = (
        RuntimeOptions(replace(PLACES, cache=tmp_path), "cpu"),
        RECORDS["resnet18"].network,
    )
    (prepare(network, options) / "graph.bin").write_bytes(b"cut short")
    assert (
        np.vecdot(
            unit(Backbones(options, UNTRAINED).runtimes.get(network).run(PIXELS, True)),
            in_torch(network),
        ).min()
        > 0.985
    )


@pytest.mark.parametrize("name", ["dinov2", "resnet18"])
def test_a_file_that_lacks_parameters_never_gives_random_ones(tmp_path, name):
    (tmp_path / name).mkdir()
    save_file({"other": torch.zeros(1)}, tmp_path / name / "model.safetensors")
    (tmp_path / name / "config.json").write_text('{"model_type": "dinov2", "num_hidden_layers": 1}')
    with pytest.raises(ModelError, match=f"does not hold the weights of {name}"):
        build(RECORDS[name].network, Places(tmp_path, tmp_path))


def test_weights_that_cannot_be_had_say_what_to_do(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        weights = Weights(
            "alexnet", f"http://127.0.0.1:{closed.getsockname()[1]}/alexnet.pth", "00"
        )
        with pytest.raises(
            ModelError, match=r"put alexnet\.pth from there in DIR/alexnet/ and set INKSEEK_WEIGHTS"
        ):
            prepare(
                replace(RECORDS["alexnet"].network, weights=weights),
                RuntimeOptions(Places(tmp_path)),
            )


def test_a_picture_search_needs_no_text_tower_and_no_telemetry_loads():
    backbones = Backbones(RuntimeOptions(PLACES), UNTRAINED)
    backbones["siglip2"].embed([cartoon("cat")])
    assert not backbones.runtimes.is_loaded(RECORDS["siglip2"].text)
    code = (
        "import sys, models.runtimes.compiled, huggingface_hub.constants as c; "
        "print(sys.modules['openvino_telemetry'], c.HF_HUB_DISABLE_TELEMETRY)"
    )
    clean = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, env=clean) == "None True\n"
    )


@pytest.fixture(scope="module")
def quick():
    return Backbones(RuntimeOptions(PLACES), UNTRAINED)


SIDES = st.sampled_from([1, 2, 15, 16, 17, 64, 300, 900, 4000])


@settings(max_examples=60)
@given(
    SIDES,
    SIDES,
    st.sampled_from(["white", "black", "#d8d0b8"]),
    st.lists(st.tuples(*[st.floats(0, 1)] * 4), max_size=3),
    st.booleans(),
)
def test_any_picture_that_decodes_can_be_described(quick, width, height, ground, strokes, regions):
    """A fault here would stop a whole job, where a bad file should fail alone."""
    image = Image.new("RGB", (width, min(height, 900)), ground)
    for stroke in strokes:
        ImageDraw.Draw(image).line(np.multiply(stroke, 2 * image.size).tolist(), "#606060", 2)
    backbone = quick.get(RECORDS["resnet18"], regions)
    picture = decode(io.BytesIO(encoded(image, "BMP")), side=backbone.side)
    for (description,) in (
        backbone.describe([picture], urgent=False),
        backbone.describe_query([picture]),
    ):
        assert np.isfinite(backbone.transform(description[backbone.channel].vectors)).all()
