"""A quick look into the label file beside a measurement, without opening a store."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.store import places
from napari_holotomo.io.store.schema import looking_into


def has_entries(measurement: Path) -> bool:
    return bool(select(places.beside(measurement), "SELECT id FROM entries LIMIT 1"))


def stored_fingerprints(measurement: Path, prefix: str) -> list[str]:
    """Those of one kind, such as "table-", under which something is stored."""
    query = "SELECT measurement FROM entries UNION SELECT measurement FROM documents"
    return [of for (of,) in select(places.beside(measurement), query) if of.startswith(prefix)]


def select(file: Path, query: str, *values: str) -> list[Any]:
    """The rows of a query, or none for a faulty file. The store reports that when it is opened."""
    if not places.is_missing(file):
        with suppress(HolotomoError), looking_into(file) as connection:
            if connection is not None:
                return connection.execute(query, values).fetchall()
    return []
