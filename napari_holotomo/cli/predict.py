"""`holotomo predict` and `holotomo doublets`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, progress_bar
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import parse_number
from napari_holotomo.core.wording import counted

if TYPE_CHECKING:
    from napari_holotomo.events.base import Events
    from napari_holotomo.learning.classifier.files import Classifier

Scores = Annotated[Path, Option("-o", "--output", metavar="SCORES.csv", help="A row an event.")]
Store = Annotated[
    bool, Option("--store", help="Also keep the scores as a feature, for gates and plots.")
]
_DOUBLETS = (
    " as doublets or close pairs. None is excluded. The model was trained on simulated "
    "bright-field cells only, so look at some"
)


@options.with_optics
def predict(
    file: options.EventsFile,
    model: options.Classifier,
    output: Scores,
    store: Store = False,
    confidence: Annotated[
        str | None, Option(metavar="0.8", help="Below this score, a cell's class is 'unsure'.")
    ] = None,
    optics: Optics = options.NO_OPTICS,
    reference: options.Reference = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score every event: from 0 (no) to 1 (yes), or with a class and a score for each class."""
    from napari_holotomo.learning.classifier.files import load_classifier

    least = 0.0 if confidence is None else parse_number(confidence, "confidence", "0.8")
    # Mistakes are told before the file is opened, which can take long.
    if load_classifier(model).is_yes_no and least:
        raise HolotomoError("A yes/no model gives one score and no class. Leave out --confidence.")
    with options.opened(file, optics, reference) as events:
        _score(events, model, output, store, overwrite, confidence=least)


@options.with_optics
def doublets(
    file: options.EventsFile,
    output: Scores,
    store: Store = False,
    optics: Optics = options.NO_OPTICS,
    reference: options.Reference = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score doublets, and cells with a neighbour within 15 µm, with the bundled model."""
    from napari_holotomo.classify.doublets import doublet_model_for

    with options.opened(file, optics, reference) as events:
        _score(events, doublet_model_for(events), output, store, overwrite, _DOUBLETS)


def _score(
    events: "Events",
    model: "Classifier | Path",
    output: Path,
    store: bool,
    overwrite: bool,
    meaning: str = "",
    confidence: float = 0.0,
) -> None:
    import numpy as np

    from napari_holotomo.classify import prediction
    from napari_holotomo.events import predictions
    from napari_holotomo.learning.classifier.files import load_classifier

    loaded = load_classifier(model)
    with progress_bar("Scoring") as progress:
        scores = prediction.save_scores(
            events, model, output, confidence=confidence, overwrite=overwrite, progress=progress
        )
    called = predictions.predicted_classes(scores, confidence)
    if loaded.is_yes_no:
        found = f"{np.count_nonzero(called == 1):,} scored above 0.5{meaning}"
    else:
        names = dict(enumerate(loaded.classes)) | {predictions.UNSURE: "unsure"}
        counts = {name: np.count_nonzero(called == index) for index, name in names.items()}
        found = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(f"{output}: {counted(len(scores), 'event')}, {found}.")
    if store:
        name = prediction.store_scores(events, loaded, scores, confidence)
        more = f", with each class's score and the class, {predictions.class_feature_name(name)}"
        print(f"They are kept as the feature {name}{'' if loaded.is_yes_no else more}.")
    note(*prediction.notes_on(events, loaded))
    if blank := np.count_nonzero(np.isnan(called)):
        note(f"Without an image, and so without a score: {blank:,} of the events.")
    if seen := np.count_nonzero(prediction.trained_on(events, loaded)):
        note(
            f"The model trained on {seen:,} of these events, whose scores flatter it. "
            f"{output}.json lists them."
        )
