"""How a sample or an experiment was last looked at, so that reopening resumes."""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.provenance import json_ready

DELAY_S = 1.0  # changes within this time share one write, which a label may have to wait for


class ViewMemory:
    """JSON values by name. They are written soon, off the main thread, and on `flush`."""

    def __init__(self, stored: Mapping[str, Any], write: Callable[[dict[str, Any]], None]) -> None:
        self.values = dict(stored)
        self._write = write
        self._unsaved: dict[str, Any] = {}
        self._lock, self._writing = threading.Lock(), threading.Lock()

    def get(self, name: str, default: Any = None) -> Any:
        value = self.values.get(name)
        return default if value is None else value

    def put(self, name: str, value: Any) -> None:
        value = json.loads(json.dumps(json_ready(value)))  # a copy, as it will be read back
        if value == self.values.get(name):
            return
        with self._lock:
            if not self._unsaved:
                threading.Timer(DELAY_S, self.flush).start()
            self.values[name] = self._unsaved[name] = value

    def flush(self) -> None:
        with self._writing:
            with self._lock:
                unsaved, self._unsaved = self._unsaved, {}
            if unsaved:
                with suppress(HolotomoError):  # only a view is lost; the next label reports it
                    self._write(unsaved)
