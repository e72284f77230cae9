"""`holotomo predict` and `holotomo doublets`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import counted, note, progress_bar
from napari_holotomo.core.optics import Optics

if TYPE_CHECKING:
    from napari_holotomo.events.base import Events
    from napari_holotomo.learning.classifier.files import Classifier

Scores = Annotated[Path, Option("-o", "--output", metavar="SCORES.csv", help="event,score")]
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
    optics: Optics = options.NO_OPTICS,
    reference: options.Reference = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score every event from 0 (no) to 1 (yes)."""
    from napari_holotomo.learning.classifier.files import load_classifier

    load_classifier(model)  # mistakes are told before the file is opened, which can take long
    with options.opened(file, optics, reference) as events:
        _score(events, model, output, store, overwrite)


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
) -> None:
    import numpy as np

    from napari_holotomo.classify import prediction
    from napari_holotomo.learning.classifier.files import load_classifier

    loaded = load_classifier(model)
    with progress_bar("Scoring") as progress:
        scores = prediction.save_scores(
            events, model, output, overwrite=overwrite, progress=progress
        )
    above = np.count_nonzero(scores > 0.5)
    print(f"{output}: {counted(len(scores), 'event')}, {above:,} scored above 0.5{meaning}.")
    if store:
        print(f"They are kept as the feature {prediction.store_scores(events, loaded, scores)}.")
    note(*prediction.notes_on(events, loaded))
    if blank := np.count_nonzero(np.isnan(scores)):
        note(f"Without an image, and so without a score: {blank:,} of the events.")
    if seen := np.count_nonzero(prediction.trained_on(events, loaded)):
        note(
            f"The model trained on {seen:,} of these events, whose scores flatter it. "
            f"{output}.json lists them."
        )
