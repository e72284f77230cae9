"""How a measurement was last looked at, kept in its store so that reopening resumes."""

import json
import threading
from contextlib import suppress
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.io.store.database import Store

DELAY_S = 1.0  # changes within this time share one write, which a label may have to wait for


class ViewMemory:
    """JSON values by name. They are written soon, off the main thread, and on `flush`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._values = store.documents("view")
        self._unsaved: dict[str, Any] = {}
        self._lock, self._writing = threading.Lock(), threading.Lock()

    def get(self, name: str, default: Any = None) -> Any:
        value = self._values.get(name)
        return default if value is None else value

    def put(self, name: str, value: Any) -> None:
        value = json.loads(json.dumps(json_ready(value)))  # a copy, as it will be read back
        if value == self._values.get(name):
            return
        with self._lock:
            if not self._unsaved:
                threading.Timer(DELAY_S, self.flush).start()
            self._values[name] = self._unsaved[name] = value

    def flush(self) -> None:
        with self._writing:
            with self._lock:
                unsaved, self._unsaved = self._unsaved, {}
            if unsaved:
                with suppress(HolotomoError):  # only a view is lost; the next label reports it
                    self._store.put("view", unsaved)
