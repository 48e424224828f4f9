"""Training a CNN as a classifier of the labels, from scratch or from its pretrained weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from models.backbones.base import Vectors
from models.errors import ModelError
from models.pictures.decoding import Picture
from models.ranking.rematch import unit
from models.runtimes.base import Network, Triple
from models.runtimes.eager import build
from models.training.architectures import Cnn
from models.training.base import Course, Example, Learnt, Review
from models.training.loop import Loop, Step, choose_device, seed_torch
from models.training.metric import Scatter
from models.training.records import starts_from_scratch
from models.training.split import Rows, Split, read
from models.training.validation import matched, mean_precision, validate
from models.training.views import Views, squashed

BATCH = 32
SCALE = 12  # of cosines, as logits
SMOOTHING = 0.1
EXCERPTS = 8  # of each recording in an epoch
VARIANTS = 2  # of each example whose early layers' output is kept, beside the plain one
MAX_KEPT_BYTES = 2 * 2**30
HUGE_LAYER = 30_000_000  # weights; fine-tuning leaves such a dense layer, which would only memorise
WHITENING_VIEWS, WHITENING_RIDGE = 5, 2
HALF = (0.5, 0.5, 0.5)
FOLD = 0  # the one that is held out


@dataclass(frozen=True)
class Recipe:
    side: int  # px
    rate: float
    decay: float
    epochs: int  # at most
    shown: int  # examples, over all the epochs; a large set gets fewer epochs
    # In a long run the held-out loss turns up well before the ranking stops improving. Ranking
    # takes a pass over all the examples, which only a small network can afford at every epoch.
    ranks: bool = False


MIN_EPOCHS = 10
FINE_TUNING = Recipe(224, 1e-4, 0.01, 15, 50_000)
FROM_SCRATCH = Recipe(64, 2e-3, 0.05, 100, 100_000)
SMALL = replace(FROM_SCRATCH, epochs=200, shown=200_000, ranks=True)
OWN_RECIPES = {  # by architecture, and whether it is fine-tuned
    ("lenet5", False): SMALL,
    ("reduced-cnn", False): replace(SMALL, rate=1e-2),
    # Without norms between their layers, these two diverge at the usual rate.
    ("alexnet", False): replace(FROM_SCRATCH, rate=2e-4),
    ("vgg16", False): replace(FROM_SCRATCH, rate=1e-4),
    # The published weights of these two are over ten times as large as VGG's.
    ("resnet18", True): replace(FINE_TUNING, rate=2e-3),
    ("resnet50", True): replace(FINE_TUNING, rate=1e-3),
}


def train(course: Course) -> Learnt:
    base, options, device = course.base, course.options, choose_device(course)
    tuned = not starts_from_scratch(base, options)
    recipe = OWN_RECIPES.get((base.name, tuned), FINE_TUNING if tuned else FROM_SCRATCH)
    side, activation = options.side or recipe.side, options.activation or "relu"
    seed_torch(course.seed)
    network = Cnn(base.name, activation, side, tuned)
    if tuned:
        network.adopt(_pretrained(course))
    else:
        network.randomise()

    # At another side, the pretrained network is not the one that the user would otherwise have.
    resized = tuned and side != recipe.side and course.medium == "picture"

    def keep(example: Example, picture: Picture, view: Image.Image) -> tuple[Any, ...]:
        seen = (
            example.description(course.backbones[base.name])["subject"].vectors[0]
            if resized
            else None
        )
        return squashed(view, side), getattr(picture, "recording", None), seen

    split, kept, remarks = read(course, keep)
    pixels, recordings, seen = zip(*kept, strict=True)
    mean, deviation = normalisation(base.name, tuned)
    views = Views(pixels, recordings if course.medium == "audio" else (), mean, deviation, device)

    pupil = Pupil(course, split, network, views, tuned)
    untrained = pupil.embed_all()
    before = validate(split, FOLD, unit(np.array(seen, np.float32) if resized else untrained))
    if tuned:
        pupil.imprint(untrained)
    epochs = options.epochs or max(MIN_EPOCHS, min(recipe.epochs, recipe.shown // len(pupil.rows)))
    loop = Loop(course, pupil.learner, pupil.optimiser(recipe), epochs, pupil.steps)
    loop.run(pupil.epoch, lambda: pupil.examine(recipe.ranks))
    after = validate(split, FOLD, unit(pupil.graduate()))

    details = {
        "start": "pretrained" if tuned else "scratch",
        "medium": course.medium,
        "activation": activation,
        "side": side,
        "mean": mean,
        "deviation": deviation,
        "width": network.width,
        "parameters": sum(each.numel() for each in network.parameters()),
        **split.summary(),
        **loop.summary(),
    }
    arrays = {key: each.cpu().numpy() for key, each in network.state_dict().items()}
    review = Review(before, after, loop.history)
    return Learnt(arrays, details, [*remarks, *loop.remarks()], review)


def normalisation(architecture: str, tuned: bool) -> tuple[Triple, Triple]:
    """torchvision's GoogLeNet renormalises its input to halves, in a step that is not a layer."""
    usual = tuned and architecture != "googlenet"
    return (Network.mean, Network.deviation) if usual else (HALF, HALF)


def _pretrained(course: Course) -> nn.Module:
    assert course.base.network
    try:
        published = build(course.base.network, course.backbones.runtimes.options.places)
    except ModelError as error:
        raise ModelError(f"{error} Or train it from scratch, with --from-scratch.") from error
    return published.get_submodule("body")


class Pupil:
    """A network with a cosine classifier on top, and the examples that it learns from."""

    def __init__(
        self, course: Course, split: Split, network: Cnn, views: Views, tuned: bool
    ) -> None:
        self._course, self._split, self._views, self._tuned = course, split, views, tuned
        self._network = network.to(views.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._labels = torch.from_numpy(split.labels).to(views.device)
        self._asked = split.asked(FOLD)
        self.rows = np.repeat(split.trained(FOLD), EXCERPTS if views.recordings else 1)
        self.steps = math.ceil(len(self.rows) / BATCH)
        self._classes = nn.Linear(network.width, int(split.labels.max()) + 1, bias=False)
        self._classes.to(views.device)
        self._kept: Tensor | None = None  # [variant, example, *maps]; the first variant is plain
        layers = [*(network.late if tuned else [network.early, network.late]), network.neck]
        network.requires_grad_(False)
        self.learner = nn.ModuleList(
            [*(each for each in layers if not (tuned and _is_huge(each))), self._classes]
        ).requires_grad_()
        if tuned and views.device.type == "cpu":
            self._keep_early_maps()

    def optimiser(self, recipe: Recipe) -> torch.optim.Optimizer:
        parameters, decay = list(self.learner.parameters()), recipe.decay
        groups = [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": decay},
            {"params": [each for each in parameters if each.ndim == 1], "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, recipe.rate, fused=True)

    @torch.no_grad()
    def imprint(self, vectors: Vectors) -> None:
        """Start each class at its examples' mean. A random classifier would undo pretraining."""
        seen = torch.from_numpy(vectors[self.rows]).to(self._views.device)
        self._network.neck.get_buffer("running_mean").copy_(seen.mean(dim=0))
        means = self._sums(functional.normalize(seen - seen.mean(dim=0)), self.rows)
        self._classes.weight.lerp_(functional.normalize(means), 0.99)

    def epoch(self) -> Iterator[Step]:
        # Pretrained norms keep their statistics, which a few pictures would only spoil.
        self._network.train(not self._tuned)
        for rows in np.array_split(self.rows[torch.randperm(len(self.rows)).numpy()], self.steps):
            with self._precision():
                vectors = self._network.finish(self._maps(rows, varied=True))
            yield _graded(vectors, self._classes.weight, self._labels[rows], SMOOTHING)

    def examine(self, ranks: bool) -> tuple[float, ...]:
        """The validation loss, accuracy and perhaps mAP. New labels can only be matched."""
        if self._split.of_pairs:
            held = np.flatnonzero(self._split.folds == FOLD)
            vectors = np.zeros((len(self._labels), self._network.width), np.float32)
            vectors[held] = self._embed(held).cpu().numpy()
            return matched(self._split, FOLD, unit(vectors))
        labels = self._labels[self._asked]
        loss, accuracy = _graded(self._embed(self._asked), self._classes.weight, labels, 0)
        if ranks:
            return loss.item(), accuracy, mean_precision(self._split, FOLD, unit(self.embed_all()))
        return loss.item(), accuracy

    def embed_all(self) -> Vectors:
        return np.asarray(self._embed(np.arange(len(self._labels))).cpu())

    @torch.no_grad()
    def graduate(self) -> Vectors:
        """Fit the whitening, which plays down the ways in which one label's examples differ, and
        give every example's final vector.
        """
        if whitening := self._network.whitening:
            seed_torch(self._course.seed)
            rows = np.tile(self.rows, WHITENING_VIEWS)
            seen = unit(np.asarray(self._embed(rows, varied=True).cpu()))
            metric = Scatter(seen, self._split.labels[rows]).metric(WHITENING_RIDGE, False)
            whitening.weight.copy_(torch.from_numpy(metric.matrix.T))
            whitening.bias.copy_(torch.from_numpy(-metric.mean @ metric.matrix))
        return np.asarray(self._network.whiten(self._embed(np.arange(len(self._labels)))).cpu())

    @torch.no_grad()
    def _embed(self, rows: Rows, varied: bool = False) -> Tensor:
        self._network.eval()
        with self._precision():
            return torch.cat(
                [self._network.finish(self._maps(batch, varied)) for batch in _batches(rows)]
            ).float()

    def _maps(self, rows: Rows, varied: bool) -> Tensor:
        """The early layers' output."""
        if self._kept is not None:
            variants = torch.randint(1 + VARIANTS, (len(rows),)) if varied else 0
            return self._kept[variants, rows].contiguous(memory_format=torch.channels_last)
        maps: Tensor = self._network.early(
            (self._views.varied if varied else self._views.plain)(rows)
        )
        return maps

    @torch.no_grad()
    def _keep_early_maps(self) -> None:
        """The frozen layers are most of the arithmetic, so they run once, if memory allows."""
        count = len(self._labels)
        with self._precision():
            sample = self._maps(np.arange(1), varied=False)
            if self._views.recordings or (1 + VARIANTS) * count * sample.nbytes > MAX_KEPT_BYTES:
                return
            kept = sample.new_empty(1 + VARIANTS, count, *sample.shape[1:])
            work = [(0, rows) for rows in _batches(np.arange(count))]
            work += [(1 + each, rows) for each in range(VARIANTS) for rows in _batches(self.rows)]
            for done, (variant, rows) in enumerate(work, start=1):
                kept[variant, rows] = self._maps(rows, varied=variant > 0)
                self._course.progress("running the frozen layers", done, len(work))
        self._kept = kept

    def _sums(self, vectors: Tensor, rows: Rows) -> Tensor:
        """For each label."""
        return torch.zeros_like(self._classes.weight).index_put_(
            (self._labels[rows],), vectors, accumulate=True
        )

    def _precision(self) -> torch.autocast:
        """bfloat16 where the hardware has it. Unlike float16, it needs no scaling of the loss."""
        device, features = self._views.device, torch.cpu.get_capabilities()
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        allowed = self._course.backbones.runtimes.options.precision != "f32"
        return torch.autocast(device.type, torch.bfloat16, enabled=native and allowed)


def _graded(vectors: Tensor, classes: Tensor, labels: Tensor, smoothing: float) -> Step:
    logits = SCALE * functional.normalize(vectors.float()) @ functional.normalize(classes).T
    loss = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    return loss, (logits.argmax(dim=1) == labels).float().mean().item()


def _batches(rows: Rows) -> list[Rows]:
    return np.array_split(rows, math.ceil(len(rows) / BATCH))


def _is_huge(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) and layer.weight.numel() > HUGE_LAYER
