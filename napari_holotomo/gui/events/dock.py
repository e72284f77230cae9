"""The Events dock: all that is known of the current sample and of its current cell."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QLabel, QSpinBox

from napari_holotomo.core.wording import plural
from napari_holotomo.events.sources.kinds import is_results
from napari_holotomo.gui.events.details_panel import DetailTabs
from napari_holotomo.gui.label.text import label_text
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.shell.dock_table import IMAGING_MODULES
from napari_holotomo.gui.shell.opening import open_holograms, open_sample, open_tomogram
from napari_holotomo.gui.shell.sample_names import MEASUREMENT
from napari_holotomo.gui.widgets.basics import Text, button, column, ignore_wheel, row
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.keys import Keys

EMPTY = (
    "Drop measurements on napari: .rtdc or .tdms files, results, or a folder of them. They are "
    "never written to."
)


class EventsDock(Dock):
    title = "Events"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._state, self._details = state, details = workspace.events, workspace.details
        queue = workspace.queue

        self.name = Text(bold=True)
        self.summary, self.notes, self.label = Text(), Text(), Text()
        self.sample_button = button(
            "Try a simulated measurement", partial(open_sample, workspace, MEASUREMENT)
        )
        self.number = QSpinBox()
        self.number.setKeyboardTracking(False)
        self.number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.number.setToolTip("Its row in the file, counted from 0. Tables call it “event”.")
        self.number.valueChanged.connect(state.go_to)
        self.number.editingFinished.connect(self.number.clearFocus)
        ignore_wheel(self.number)
        self.back_button = button("←", partial(queue.step, -1), "The cell before")
        self.next_button = button("→", partial(queue.step, 1), "The next cell")
        self.channel = Choice("Which image to show", state.set_channel)
        self.holograms_button = button(
            "Open in the Holograms dock", self._send, "Focus them, and measure their dry mass"
        )
        self.volume_button = button("Show this cell in 3D", self._show_volume)
        self.label_button = button("Label these cells…", partial(workspace.open_dock, "Label"))
        self.tabs = DetailTabs()

        self._open = column(
            row(QLabel("Cell"), self.number, self.back_button, self.next_button, stretch=1),
            self.channel,
            self.label,
            self.tabs,
            self.holograms_button,
            self.volume_button,
            self.label_button,
        )
        for widget in (self.name, self.summary, self.notes, self.sample_button):
            self.body.addWidget(widget)
        self.body.addWidget(self._open, 1000)
        self.body.addStretch(1)
        moves = {"Left": partial(queue.step, -1), "Right": partial(queue.step, 1)}
        moves |= {"PgUp": partial(queue.turn, -1), "PgDown": partial(queue.turn, 1)}
        self._keys = Keys(self, moves)

        for signal in (state.measurement_changed, state.grew):
            self.listen(signal, self._refresh_measurement)
        for signal in (state.samples_changed, state.labels_changed):
            self.listen(signal, self._refresh_name)
        for signal in (state.event_changed, state.features_changed, queue.changed):
            self.listen(signal, self._read)
        for signal in (details.changed, state.labels_changed):
            self.listen(signal, self._refresh_event)
        self.watch(self._refresh_start, state.opening, details.reading)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self._keys.set_active(self.in_front)
        self._read()

    def _refresh_start(self) -> None:
        self.sample_button.setVisible(self._state.current is None and not self._state.opening.doing)

    def _refresh_name(self) -> None:
        """The name and the metadata may tell the condition, so a second opinion hides them."""
        events, is_open = self._state.current, self.workspace.labelling.opinion is None
        self.name.say(self._state.name if is_open else "")
        self.notes.say("\n".join(events.notes) if events is not None and is_open else "")
        self.tabs.setTabVisible(self.tabs.indexOf(self.tabs.metadata), is_open)

    def _refresh_measurement(self) -> None:
        state, events = self._state, self._state.current
        self._refresh_name()
        self._open.setVisible(events is not None)
        self._refresh_start()
        self.tabs.show_measurement(events)
        if events is None:
            self.summary.say(EMPTY)
            self._details.read()
            return
        pixel_um = events.channel().pixel_size_um if events.channels else None
        images = f"{pixel_um:.3g} µm pixels" if pixel_um else "pixel size unknown"
        count = f"{len(events):,} {plural('event', len(events))}"
        self.summary.say(f"{count}, {images if events.channels else 'no images'}")
        self.number.blockSignals(True)
        self.number.setRange(0, len(events) - 1)
        self.number.blockSignals(False)
        self.channel.offer([(name.capitalize(), name) for name in events.channels], state.channel)
        self.channel.setVisible(len(events.channels) > 1)
        self.holograms_button.setVisible("hologram" in events.channels and events.kind == "rtdc")
        self.volume_button.setVisible(is_results(events))
        self._read()

    def _read(self) -> None:
        if self.is_shown:
            self._details.read()
            self._refresh_event()

    def _refresh_event(self) -> None:
        state, details = self._state, self._details.current
        if not self.is_shown or state.current is None:
            return
        self.number.blockSignals(True)
        self.number.setValue(state.event)
        self.number.blockSignals(False)
        label = label_text(self.workspace, state.event)
        self.label.say(label and f"{state.task}: {label}")
        self.tabs.show_event(details, is_blind=self.workspace.labelling.opinion is not None)

    def _send(self) -> None:
        if self._state.current is not None:
            send = partial(open_holograms, self.workspace, [self._state.current.path])
            self.session.imports.after(IMAGING_MODULES, send)

    def _show_volume(self) -> None:
        if is_results(events := self._state.current):
            open_tomogram(self.workspace, events.tomogram_path(self._state.event))
