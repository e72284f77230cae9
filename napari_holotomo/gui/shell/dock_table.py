"""The table of docks. napari imports it on the first drop, so it must import nothing heavy."""

from dataclasses import dataclass
from enum import Enum, auto


class Subject(Enum):
    """What a dock works on. This decides when it is offered, and what the canvas shows."""

    RECORDING = auto()
    FLOW = auto()  # a flow video, or the cells found in it
    MEASUREMENT = auto()
    NOTHING = auto()  # the dock needs no open file


@dataclass(frozen=True)
class DockEntry:
    title: str  # as in napari.yaml
    subject: Subject
    purpose: str  # its tooltip in the stage bar
    on_request: bool = False  # the tab appears only after the user has asked for it
    shows_readouts: bool = False  # the canvas shows an analysed cell in 3D, with its numbers


# The Start dock, the sample list and the gallery are placed by rules of their own.
DOCKS = (
    DockEntry("Holograms", Subject.RECORDING, "Focus, and measure each cell"),
    DockEntry("Tomogram", Subject.RECORDING, "Reconstruct a rolling cell in 3D"),
    DockEntry("Recognise", Subject.RECORDING, "Recognise the organism", on_request=True),
    DockEntry("CAN", Subject.RECORDING, "Compare with the neural network (CAN)", on_request=True),
    DockEntry("Flow", Subject.FLOW, "Follow and measure the flowing cells", shows_readouts=True),
    DockEntry("Events", Subject.MEASUREMENT, "Look at each event"),
    DockEntry("Label", Subject.MEASUREMENT, "Label the cells"),
    DockEntry("Groups", Subject.MEASUREMENT, "Label a group at a time", on_request=True),
    DockEntry("Gates", Subject.MEASUREMENT, "Plot and gate the cells", shows_readouts=True),
    DockEntry("Classify", Subject.MEASUREMENT, "Train a classifier, or find doublets"),
    DockEntry("Threshold", Subject.MEASUREMENT, "Choose a threshold for sorting"),
    DockEntry("Plan", Subject.NOTHING, "Plan a sort", on_request=True),
    DockEntry("Compare", Subject.MEASUREMENT, "Compare the conditions", on_request=True),
)
TAB_ORDER = ("Start", *(dock.title for dock in DOCKS))
# These show everyone's labels, scores learnt from them, or the sample's name, so a second opinion
# hides them.
NOT_BLIND = ("Flow", "Gates", "Classify", "Threshold", "Compare")
# The modules for holograms, flow videos and tomograms. They are slow to load.
IMAGING_STATES = "napari_holotomo.gui.shell.imaging"
IMAGING_LAYERS = "napari_holotomo.gui.shell.imaging_layers"


def module_of(title: str) -> str:
    """The module that holds a dock's class."""
    return f"napari_holotomo.gui.{title.lower()}.dock"


_USUAL_DOCKS = [dock for dock in DOCKS if not dock.on_request]
MEASUREMENT_MODULES = (
    *map(module_of, ("Gallery", "Samples")),
    *(module_of(dock.title) for dock in _USUAL_DOCKS if dock.subject is Subject.MEASUREMENT),
    "napari_holotomo.events.sources.rtdc",
)
IMAGING_MODULES = (
    IMAGING_STATES,
    IMAGING_LAYERS,
    "napari_holotomo.gui.can.training_state",
    "napari_holotomo.gui.recognise.state",
    "napari_holotomo.gui.shell.samples",
    "napari_holotomo.workflows.kinds.folders",
    *(module_of(dock.title) for dock in _USUAL_DOCKS),
)


def titles_of(*subjects: Subject) -> set[str]:
    """The titles of the docks that work on any of these subjects."""
    return {dock.title for dock in DOCKS if dock.subject in subjects}


@dataclass(frozen=True)
class Stage:
    """A step of the work. The stages are always in the same place, above the window."""

    title: str
    docks: tuple[str, ...]  # its pages, of which one is shown at a time
    purpose: str
    needs: str = "Open a measurement first."
    is_wide: bool = False  # its dock gets most of the window, and the canvas what is left


STAGES = (
    Stage("Start", ("Start",), "Open files or recent work"),
    Stage(
        "Measure",
        ("Holograms", "Flow", "Tomogram", "Recognise", "CAN"),
        "From holograms to phase, cells and tomograms",
        needs="Open holograms, a video or a tomogram first.",
    ),
    Stage("Events", ("Events",), "Look at each cell and its features"),
    Stage("Label", ("Label", "Groups"), "Label the cells"),
    Stage("Gates", ("Gates",), "Plot and gate the cells", is_wide=True),
    Stage("Classify", ("Classify", "Threshold", "Plan"), "Train a classifier, and sort by it"),
    Stage("Compare", ("Compare",), "Compare the conditions", is_wide=True),
)


def stage_of(dock: str) -> Stage:
    return next(stage for stage in STAGES if dock in stage.docks)
