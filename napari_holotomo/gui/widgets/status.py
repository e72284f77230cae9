"""A dock's status line: what is running, or what went wrong."""

from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QProgressBar, QPushButton, QVBoxLayout, QWidget

from napari_holotomo.gui.shell.jobs import Job
from napari_holotomo.gui.widgets.basics import Line, Text, row

PROGRESS_DELAY_MS = 300  # quicker work shows no bar, which would only flicker


class StatusLine(QWidget):
    """Shows the first error among some jobs, and the progress of the first that runs."""

    def __init__(self) -> None:
        super().__init__()
        self.message = Text()
        self.bar = QProgressBar()
        self.doing = Line()
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self._cancel)
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(110, 12)
        self._progress = row(self.doing, self.bar, self.cancel_button)
        self.cancel_button.setStyleSheet("padding: 1px 6px; min-height: 0;")
        policy = self._progress.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # so that nothing moves when work starts
        self._progress.setSizePolicy(policy)
        self._progress.hide()
        self._jobs: tuple[Job, ...] = ()
        self._delay = QTimer(self)
        self._delay.setSingleShot(True)
        self._delay.setInterval(PROGRESS_DELAY_MS)
        self._delay.timeout.connect(self._progress.show)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(2)
        layout.addWidget(self.message)
        layout.addWidget(self._progress)

    def watch(self, *jobs: Job) -> None:
        self._jobs = jobs

    def refresh(self) -> None:
        self.message.say(next((job.error for job in self._jobs if job.error), ""))
        if (running := self._running) is None:
            self._delay.stop()
            self._progress.hide()
            return
        self.doing.say(f"{running.doing}…")
        self.bar.setRange(0, 0 if running.fraction is None else 100)
        self.bar.setUpdatesEnabled(False)  # or Qt would paint the whole window right now
        self.bar.setValue(round(100 * (running.fraction or 0)))
        self.bar.setUpdatesEnabled(True)
        if self._progress.isHidden() and not self._delay.isActive():
            self._delay.start()

    def set_theme(self, theme: Any) -> None:
        self.message.setStyleSheet(
            f"border: 1px solid {theme.error.as_hex()}; border-left-width: 5px; padding: 5px;"
        )

    @property
    def _running(self) -> Job | None:
        return next((job for job in self._jobs if job.doing), None)

    def _cancel(self) -> None:
        """Stop only the work that is named. A training or a save behind it goes on."""
        if (running := self._running) is not None:
            running.cancel()
