"""A quick look into the label file beside a measurement, without opening a store."""

from contextlib import closing, suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.store import places
from napari_holotomo.io.store.schema import connect, explained, has_tables


def has_entries(measurement: Path) -> bool:
    return bool(_select(measurement, "SELECT id FROM entries LIMIT 1"))


def stored_fingerprints(measurement: Path, prefix: str) -> list[str]:
    """Those of one kind, such as "table-", under which something is stored."""
    query = "SELECT measurement FROM entries UNION SELECT measurement FROM documents"
    return [of for of in _select(measurement, query) if of.startswith(prefix)]


def _select(measurement: Path, query: str) -> list[str]:
    file = places.beside(measurement)
    if not places.is_missing(file):  # the store says what is wrong with it, when it is opened
        with suppress(HolotomoError), explained(file, "read"), closing(connect(file)) as connection:
            if has_tables(connection, file):
                return [value for (value,) in connection.execute(query)]
    return []
