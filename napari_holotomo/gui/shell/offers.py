"""Which docks suit what is open."""

from collections.abc import Container

from napari_holotomo.events.sources.kinds import is_population
from napari_holotomo.gui.shell.dock_table import DOCKS, TAB_ORDER, Subject, titles_of
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.workflows.kinds import IN_LINE, OFF_AXIS, PICTURES

_MEASUREMENT_DOCKS = titles_of(Subject.MEASUREMENT)


def suitable_docks(workspace: Workspace, built: Container[str]) -> list[str]:
    """The docks to build. Some come only when they are asked for, and then stay once `built`."""
    front, measurements = workspace.front, workspace.events.measurements
    docks = {front} - {"Holograms", "Tomogram"}
    if workspace.imaging:
        docks = _with_imaging_docks(docks, workspace, built)
    if workspace.classify.training.doing:
        docks.add("Classify")
    if any(map(is_population, measurements)):
        docks |= _tabs_for(Subject.FLOW, built)
    if measurements:
        docks |= _tabs_for(Subject.MEASUREMENT, built)
    elif front in _MEASUREMENT_DOCKS:
        docks.add("Events")
    docks |= _tabs_for(Subject.NOTHING, built)
    return [name for name in TAB_ORDER if name in docks] or ["Start"]


def offers(workspace: Workspace) -> set[str]:
    """The docks that can work on what is open. The stage bar leads to each."""
    docks = set(suitable_docks(workspace, ())) - {"Start"}
    if workspace.events.measurements:
        docks |= titles_of(Subject.MEASUREMENT, Subject.NOTHING)
    else:
        docks -= _MEASUREMENT_DOCKS
    kind = workspace.holograms.kind if workspace.imaging else None
    if kind == OFF_AXIS:
        docks |= {
            dock.title for dock in DOCKS if dock.subject is Subject.RECORDING and dock.on_request
        }
    elif kind == IN_LINE:
        docks.add("Recognise")
    return docks


def _with_imaging_docks(docks: set[str], workspace: Workspace, built: Container[str]) -> set[str]:
    from napari_holotomo.gui.can.training_state import TrainingState  # these are slow to load
    from napari_holotomo.gui.tomogram.import_state import ImportState

    holograms, tomogram, front = workspace.holograms, workspace.tomogram, workspace.front
    coming = holograms.opening.doing or holograms.opening.error or tomogram.making.doing
    imported = workspace.state_of(ImportState).path
    no_phase = holograms.kind in (IN_LINE, PICTURES) and tomogram.volume is None
    if holograms.recording is not None or tomogram.volume is not None or coming or imported:
        docks = docks | _tabs_for(Subject.RECORDING, built)
        if not (imported or _may_have_tomogram(workspace)) and front != "Tomogram":
            docks.discard("Tomogram")
        if no_phase and front != "CAN":
            docks.discard("CAN")
    if workspace.state_of(TrainingState).running.doing:
        docks = docks | {"CAN"}
    if workspace.flow.is_flow and not no_phase:
        docks = docks | _tabs_for(Subject.FLOW, built)
    return docks


def _tabs_for(subject: Subject, built: Container[str]) -> set[str]:
    docks = (dock for dock in DOCKS if dock.subject is subject)
    return {dock.title for dock in docks if not dock.on_request or dock.title in built}


def _may_have_tomogram(workspace: Workspace) -> bool:
    holograms, tomogram = workspace.holograms, workspace.tomogram
    if tomogram.volume is not None or tomogram.making.doing:
        return True
    is_series = len(holograms.recording or ()) > 1 and holograms.kind not in (IN_LINE, PICTURES)
    return is_series and not workspace.flow.is_flow
