"""One record for each backbone. Adding a record enrols it in the tests, the API and the CLI."""

from collections.abc import Mapping

from models.assets import PROJECTION
from models.audio import records as audio
from models.backbones.record import Record
from models.faces import records as faces
from models.runtimes.base import Network
from models.synthesis import records as synthesis
from models.training import records as training
from models.weights import Weights

DEFAULT = "siglip2"
POOLED = "models.networks.pretrained:Pooled"


def _siglip2() -> Record:
    source = "google/siglip2-base-patch16-224"
    published = ("612923381c76ec5a", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
    weights = Weights("siglip2", source, *published, companions=("config.json",))
    with_tokenizer = Weights(
        "siglip2", source, *published, companions=("config.json", "tokenizer.json")
    )
    half = (0.5, 0.5, 0.5)
    return Record(
        "siglip2",
        "Finds what is drawn, whatever the style, and takes words too. The best general choice.",
        "Apache-2.0",
        1501,
        Network("models.networks.siglip:PictureTower", weights, mean=half, deviation=half),
        width=768,
        projection=PROJECTION,
        text=Network(POOLED, with_tokenizer, ("SiglipTextModel",), shape=(64,)),
        **training.ADAPTER,
    )


def _dinov2() -> Record:
    published = ("ae1e99fcefd534ed", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
    weights = Weights("dinov2", "facebook/dinov2-small", *published, companions=("config.json",))
    network = Network(POOLED, weights, ("Dinov2Model",))
    return Record(
        "dinov2",
        "Finds pictures that look alike within one style.",
        "Apache-2.0",
        88,
        network,
        384,
        **training.ADAPTER,
    )


def _timm(repository: str, digest: str, revision: str) -> Network:
    name = repository.partition(".")[0]
    weights = Weights(name, f"timm/{repository}", digest, revision)
    return Network("models.networks.pretrained:timm_cnn", weights, (name,))


def _torchvision(name: str, file: str) -> Network:
    digest = file.removesuffix(".pth").rpartition("-")[2]
    weights = Weights(name, f"https://download.pytorch.org/models/{file}", digest)
    return Network(f"models.networks.pretrained:{name}", weights)


_PRETRAINED = (
    _siglip2(),
    _dinov2(),
    Record(
        "resnet18",
        "A small, quick CNN, for finding copies and pictures in the query's own style.",
        "Apache-2.0",
        47,
        _timm("resnet18.a1_in1k", "80c49dee3da4822c", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
        512,
        **training.CNN,
    ),
    Record(
        "resnet50",
        "The usual CNN baseline, for photos that find photos.",
        "Apache-2.0",
        102,
        _timm("resnet50.a1_in1k", "773525d5821de224", "767268603ca0cb0bfe326fa87277f19c419566ef"),
        2048,
        **training.CNN,
    ),
    Record(
        "vgg16",
        "VGG-D, a classic CNN that follows texture. For comparison with published work.",
        "BSD-3-Clause",
        553,
        _timm("vgg16.tv_in1k", "57b026918159a6bf", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
        4096,
        **training.CNN,
    ),
    Record(
        "alexnet",
        "The first deep ImageNet CNN. For comparison with published work.",
        "BSD-3-Clause",
        244,
        _torchvision("alexnet", "alexnet-owt-7be5be79.pth"),
        4096,
        **training.CNN,
    ),
    Record(
        "googlenet",
        "The Inception CNN. For comparison with published work.",
        "BSD-3-Clause",
        52,
        _torchvision("googlenet", "googlenet-1378be20.pth"),
        1024,
        **training.CNN,
    ),
)
_OTHERS = (*training.RECORDS, *faces.RECORDS, *synthesis.RECORDS, *audio.RECORDS)
PRETRAINED = tuple(record.name for record in _PRETRAINED)
RECORDS: Mapping[str, Record] = {record.name: record for record in (*_PRETRAINED, *_OTHERS)}
