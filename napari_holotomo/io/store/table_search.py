"""Find what was stored for a table before it was edited."""

from contextlib import closing, suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.store import places
from napari_holotomo.io.store.schema import connect, explained, has_tables

PREFIX = "table-"


def stored_fingerprint(table: Path, todays: str) -> str:
    """The fingerprint in the label file beside the table, or else today's."""
    file, found = places.beside(table), []
    if not places.is_missing(file):  # the store says what is wrong with it, when it is opened
        with suppress(HolotomoError), explained(file, "read"), closing(connect(file)) as connection:
            if has_tables(connection, file):
                query = "SELECT measurement FROM entries UNION SELECT measurement FROM documents"
                found = [of for (of,) in connection.execute(query) if of.startswith(PREFIX)]
    return todays if todays in found else min(found, default=todays)
