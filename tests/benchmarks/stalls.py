"""How long the window's thread goes without looking at its events, and who is to blame.

It counts that thread's own processor time, so a busy machine changes little. It needs Unix.
"""

import signal
import time
from collections import Counter
from dataclasses import dataclass, field

from qtpy.QtCore import Qt, QTimer

_SAMPLE_S = 0.003
_THEIRS, _OURS = ("napari.", "vispy."), ("napari_holotomo.", "pyqtgraph.")


@dataclass
class Stall:
    """Seconds by the function that ran."""

    ours: Counter = field(default_factory=Counter)
    theirs: Counter = field(default_factory=Counter)


class Stalls:
    """A moment belongs to the innermost of napari's and our own calls under way.

    So the imports, plots and Qt calls that we ask for are ours. With neither, it is Qt's.
    """

    def __init__(self):
        self.all = [Stall()]
        self._last = time.thread_time()
        self._beat = QTimer()
        self._beat.setTimerType(Qt.TimerType.PreciseTimer)
        self._beat.timeout.connect(self._turn)
        self._beat.start(2)
        signal.signal(signal.SIGALRM, self._sample)
        signal.setitimer(signal.ITIMER_REAL, _SAMPLE_S, _SAMPLE_S)

    def stop(self):
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._beat.stop()

    def _turn(self):
        if self.all[-1].ours or self.all[-1].theirs:
            self.all.append(Stall())

    def _sample(self, _, frame):
        now = time.thread_time()
        spent, self._last = now - self._last, now
        while frame is not None and (
            frame.f_lineno == frame.f_code.co_firstlineno or frame.f_globals is globals()
        ):
            frame = frame.f_back  # only just called, or this sampler: the time was its caller's
        ours, where, stall = None, "Qt's events and drawing", self.all[-1]
        while frame is not None:
            module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_qualname
            if module.startswith("tests.") and name.endswith((".start", ".close")):
                return  # a user waits for napari to start and quit, with us or without
            if ours is None and module.startswith(_THEIRS + _OURS):
                ours, where = module.startswith(_OURS), name
            if module.startswith("napari_holotomo.gui."):
                where = f"{name}:{frame.f_lineno}"
                break
            frame = frame.f_back
        (stall.ours if ours else stall.theirs)[where] += spent
