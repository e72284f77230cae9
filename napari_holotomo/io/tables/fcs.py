"""Writing FCS 3.1. dclab's writer drops events with a NaN, and rescales or negates features."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress

_HEADER_BYTES = 58
_BLOCK_ROWS = 10_000


def write_fcs(
    path: Path,
    columns: Mapping[str, np.ndarray],
    titles: Mapping[str, str],
    record: Mapping[str, Any],
    progress: Progress = no_progress,
) -> None:
    """Values are float32, which every reader takes, unless that would round an event's number."""
    count = len(columns["event"])
    dtype = np.dtype("<f4" if columns["event"].max(initial=0) <= 2**24 else "<f8")
    words: dict[str, Any] = dict.fromkeys(
        ["$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"], 0
    )
    words |= {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F" if dtype.itemsize == 4 else "D"}
    words |= {"$MODE": "L", "$PAR": len(columns), "$TOT": count}
    for number, (name, values) in enumerate(columns.items(), 1):
        largest = float(values[np.isfinite(values)].max(initial=0))
        words |= {f"$P{number}N": name, f"$P{number}S": titles.get(name) or name}
        words |= {f"$P{number}B": 8 * dtype.itemsize, f"$P{number}E": "0,0"}
        words[f"$P{number}R"] = int(largest) + 1
    words["HOLOTOMO"] = json.dumps(record).replace("|", r"\u007c")

    def text(begin: int, end: int) -> bytes:
        pairs = {"$BEGINDATA": f"{begin:020}", "$ENDDATA": f"{end:020}"} | words
        return (
            "".join(f"|{k}|{str(v).replace('|', '||')}" for k, v in pairs.items()).encode() + b"|"
        )

    begin = _HEADER_BYTES + len(text(0, 0))
    end = begin + count * len(columns) * dtype.itemsize - 1
    data = (begin, end) if end < 10**8 else (0, 0)  # the header has room for eight digits
    offsets = (_HEADER_BYTES, begin - 1, *data, 0, 0)
    with path.open("wb") as stream:
        stream.write(b"FCS3.1    " + b"".join(b"%8d" % offset for offset in offsets))
        stream.write(text(begin, end))
        for start in range(0, count, _BLOCK_ROWS):
            progress(start, count)
            block = [column[start : start + _BLOCK_ROWS] for column in columns.values()]
            stream.write(np.array(block, dtype).tobytes("F"))
        stream.write(b"00000000")  # no checksum
    progress(count, count)
