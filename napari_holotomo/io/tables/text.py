"""The text of a table, as spreadsheets and people save it."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError

COMMENT_SIGNS = ("#", "%")
NO_VALUE = re.compile(r"[+-]?(nan|inf\w*|n/?a|null|none)|#(n/a|\S+[!?])", re.IGNORECASE)

# In order of trust: a column of numbers holds no language to tell them apart by.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_LOOK_ALIKES = str.maketrans("\u2212\uff0d\uff0e\xa0", "--. ", "\ufeff\u200b\x1a")
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*([^\d\s.,;]*)")
_NOT_A_TABLE = "This is not a text table. Save it as CSV."
_BLOCK_CHARACTERS = 4 * 2**20
_SAMPLE_BYTES = 2**20


def read_text(path: Path) -> str | None:
    """A small file's text, or None if it is no text."""
    data = path.read_bytes()
    text = data.decode(encoding) if (encoding := _encoding(data)) else None
    return None if text is None or "\0" in text else text.lstrip("\ufeff")


def line_blocks(path: Path) -> Iterator[list[str]]:
    """The lines without their ends, a few megabytes at a time."""
    with path.open("rb") as binary:
        sample = binary.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # it may end inside a character
    if (encoding := _encoding(sample)) is None:
        raise HolotomoError(_NOT_A_TABLE)
    with path.open(encoding=encoding, errors="replace") as stream:
        while text := stream.read(_BLOCK_CHARACTERS) + stream.readline(_BLOCK_CHARACTERS):
            if "\0" in text:
                raise HolotomoError(_NOT_A_TABLE)
            if text.count('"') % 2:  # a block must not end inside a quoted cell
                for line in stream:
                    text += line
                    if line.count('"') % 2 or len(text) > 2 * _BLOCK_CHARACTERS:
                        break
            yield _plain(text).removesuffix("\n").split("\n")


def is_comment(line: str) -> bool:
    text = line.lstrip('" ')
    return text.startswith(COMMENT_SIGNS) and not NO_VALUE.match(text)  # #N/A is a cell


def split_number(cell: str) -> tuple[float, str] | None:
    """The value and unit of a cell such as "1,5" or "90°", or None if it is no number."""
    match = _NUMBER.fullmatch(cell)
    return (float(match[1].replace(",", ".")), match[2].lower()) if match else None


def words(text: str) -> set[str]:
    """The words of a name such as "angleDeg" or "angle (°)", in lower case."""
    return set(re.findall(r"[°º]|[^\W\d_º]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower()))


def _encoding(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
    return min((match.encoding for match in readings), key=_ENCODINGS.index, default=None)


def _plain(text: str) -> str:
    if not text.isascii() or "\x1a" in text:
        text = unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES)
    text = re.sub(r"```\w*", "", text)  # copied with its code fence
    listed = re.fullmatch(r"\s*\[([^][]*)\]\s*", text)  # pasted from Python or MATLAB
    return listed[1] if listed else text
