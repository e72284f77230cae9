"""The one table of the speed page. Each speed benchmark prints its rows with `report`."""

import re
import time
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/speed.md"
HEADER = "| work | input | time | beside | its time | result |\n|---|---|---|---|---|---|\n"


def fastest_s(work, repeats=3):
    """The shortest time by the clock, which is the one least disturbed by other programs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(work, size, seconds, *, peer=None, floor=None):
    """Print a row. `peer` or `floor` is a name and its seconds, measured in the same run."""
    name, other_s = peer or floor
    if peer and seconds > other_s:
        result = f"{_rounded(seconds / other_s)} times as slow"
    elif peer:
        result = f"{_rounded(other_s / seconds)} times as fast"
    else:
        result = f"{_rounded(seconds / other_s)} times the floor"
    cells = work, size, _duration(seconds), name, _duration(other_s), result
    print(f"| {' | '.join(cells)} |", flush=True)


def write_page(outputs):
    """Replace the page's table with the rows in the benchmarks' saved outputs."""
    lines = [line for path in outputs for line in path.read_text("utf-8").splitlines(keepends=True)]
    table = HEADER + "".join(line for line in lines if line.startswith("| "))
    old_table = re.escape(HEADER) + r"(\|.*\n)*"
    PAGE.write_text(re.sub(old_table, lambda _: table, PAGE.read_text("utf-8")), "utf-8")


def _rounded(number):
    return f"{float(f'{number:.2g}'):,g}"


def _duration(seconds):
    seconds = float(f"{seconds:.2g}")  # first, so that 0.998 s is not shown as 1,000 ms
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_rounded(seconds * factor)} {unit}"
