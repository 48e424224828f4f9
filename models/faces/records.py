"""The backbones that match a sketch of a face to photos."""

from models.backbones.record import Record


def _record(name: str, matcher: str, purpose: str) -> Record:
    """The licence and the download are the detector's, which is all that these need."""
    implementation = f"models.faces.matchers:{matcher}"
    return Record(name, purpose, "MIT", 1, finds_faces=True, implementation=implementation)


RECORDS = (
    _record("face", "Strokes", "Finds the photo of a drawn face. The best choice for faces."),
    _record(
        "face-dogogh",
        "Static",
        "Faces by static DoGOGH patches. For comparison with published work.",
    ),
    _record(
        "face-cascade",
        "Cascade",
        "Faces by static, then dynamic DoGOGH patches. For comparison with published work.",
    ),
    _record(
        "face-cca",
        "Canonical",
        "Faces by CCA fusion and patches of interest. For comparison with published work.",
    ),
)
