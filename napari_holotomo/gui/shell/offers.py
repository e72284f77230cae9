"""Which docks suit what is open."""

from collections.abc import Container

from napari_holotomo.gui.flow.cell_list import is_population
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.workflows.kinds.frames import IN_LINE, OFF_AXIS, PICTURES

# In the order of the tabs, with what the Start dock says of each.
DOCKS = {
    "Start": "",
    "Holograms": "Focus, and measure each cell",
    "Tomogram": "Reconstruct a rolling cell in 3D",
    "Recognise": "Recognise the organism",
    "CAN": "Compare the phase with the CAN's",
    "Flow": "Follow and measure the flowing cells",
    "Events": "Look at each event",
    "Label": "Label the cells",
    "Gates": "Plot and gate the cells",
    "Classify": "Train a classifier, or find doublets",
    "Threshold": "Choose a threshold for sorting",
    "Plan": "Plan a sort",
}
_EVENT_DOCKS = {"Events", "Label", "Gates", "Classify", "Threshold"}


def suited(workspace: Workspace, built: Container[str]) -> list[str]:
    """The tabs to show. Some come only when they are asked for, and then stay once `built`."""
    holograms, tomogram, front = workspace.holograms, workspace.tomogram, workspace.front
    measurements = workspace.events.measurements
    coming = holograms.opening.doing or holograms.opening.error or tomogram.making.doing
    no_phase = holograms.kind in (IN_LINE, PICTURES) and tomogram.volume is None
    docks = {front} - {"Holograms", "Tomogram"}
    if holograms.recording is not None or tomogram.volume is not None or coming:
        docks |= {"Holograms", *(name for name in ("Recognise", "CAN") if name in built)}
        if _may_roll(workspace) or front == "Tomogram":
            docks.add("Tomogram")
        if no_phase and front != "CAN":
            docks.discard("CAN")
    if workspace.training.running.doing:
        docks.add("CAN")
    if workspace.classify.training.doing:
        docks.add("Classify")
    if (workspace.flow.is_flow and not no_phase) or any(map(is_population, measurements)):
        docks.add("Flow")
    if measurements:
        docks |= _EVENT_DOCKS
    elif front in _EVENT_DOCKS:
        docks.add("Events")
    if "Plan" in built:
        docks.add("Plan")
    return [name for name in DOCKS if name in docks] or ["Start"]


def offers(workspace: Workspace) -> dict[str, str]:
    """All that can be done with what is open, by dock."""
    kind, docks = workspace.holograms.kind, set(suited(workspace, ())) - {"Start"}
    if not workspace.events.measurements:
        docks -= _EVENT_DOCKS
    docks |= {OFF_AXIS: {"CAN", "Recognise"}, IN_LINE: {"Recognise"}}.get(kind, set())
    if "Threshold" in docks:
        docks.add("Plan")
    return {name: text for name, text in DOCKS.items() if name in docks}


def _may_roll(workspace: Workspace) -> bool:
    holograms, tomogram = workspace.holograms, workspace.tomogram
    if tomogram.volume is not None or tomogram.making.doing or tomogram.unsaved_strokes():
        return True
    is_series = len(holograms.recording or ()) > 1 and holograms.kind not in (IN_LINE, PICTURES)
    return is_series and not workspace.flow.is_flow
