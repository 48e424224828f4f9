"""The report of `inkseek eval`."""

from collections.abc import Sequence

from app.evaluation import Evaluation, Trial, label_of
from app.ingest.folders import display_name, list_folder
from app.reports.page import Entry, Report
from app.settings import Settings
from models.backbones.shelf import Backbones
from models.training.measures import Labelled


def comparison(
    settings: Settings, backbones: Backbones, trial: Trial, results: Sequence[Evaluation]
) -> Report:
    folders = [each.resolve() for each in (trial.gallery, trial.queries) if each]
    paths = {
        Labelled(display_name(path), label_of(display_name(path)), bool(is_query)): path
        for is_query, folder in enumerate(folders)
        for path in list_folder(folder).files
    }
    entries = []
    for each in results:
        record = backbones.record(each.backbone)
        details = record.saved.details if record.saved else {}
        entries.append(
            Entry(each.backbone, each.answers, each.ms_per_picture, each.size_mb, details)
        )
    asking = f"queries from {trial.queries}" if trial.queries else "queries"
    return Report(
        "Evaluation of " + ", ".join(each.backbone for each in results),
        f"{results[0].queries} {asking} search {results[0].gallery} files in {trial.gallery}, "
        f"by {trial.match}{', with regions' * trial.regions}. A match is right when the labels "
        "agree. Speed is that of indexing, from the file to the database.",
        [each.remark for each in results if each.remark],
        entries,
        folders,
        paths,
        settings.max_pixels,
    )
