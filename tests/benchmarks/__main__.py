"""Measure the manual's figures again, one benchmark after another: `scripts/figures [NAME...]`.

A name is a benchmark, or one of the groups `speed`, `accuracy` and `training`. Each benchmark's
output is shown, and kept in build/figures. Once every speed benchmark has been run, the table of
the speed page is rewritten from their outputs.
"""

import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.speed_table import write_page

ROOT = Path(__file__).parents[2]
OUTPUT = ROOT / "build/figures"
GROUPS = {
    "speed": [
        "phase",
        "tomogram",
        "labelling",
        "label_store",
        "picture_folder",
        "gating",
        "experiment",
        "exchange",
        "flow_speed",
        "can_speed",
        "classifier_speed",
        "exploring",
        "sections",
        "journeys",
    ],
    "accuracy": [
        "phase_accuracy",
        "tomogram --accuracy",
        "awkward_cells",
        "phase_sweep",
        "flow_accuracy",
        "flow_cases",
        "flow_hour",
        "can_accuracy",
        "comparisons",
        "assisted",
        "groups",
        "differential",
        "random_labels",
        "doublets",
        "focus",
        "recognition",
        "recognition_levels",
    ],
    "training": [
        "can_training narrow 2",
        "can_training absorbing 2",
        "can_training published 5",
        "red_cell_shapes",
        "cell_lines",
        "mask_rcnn build/figures/mask_rcnn",
    ],
}


def chosen(names):
    every = {run: group for group, runs in GROUPS.items() for run in runs}
    known = {*GROUPS, *(run.split()[0] for run in every)}
    if unknown := set(names) - known:
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(sorted(known))}.")
    return [run for run, group in every.items() if not names or {group, run.split()[0]} & {*names}]


def output_of(run):
    return OUTPUT / f"{run.replace('/', ' ')}.txt"


def measure(run):
    """False if it failed."""
    name, *arguments = run.split()
    python = ROOT / ".venv-maskrcnn/bin/python" if name == "mask_rcnn" else Path(sys.executable)
    print(f"\n== {run}", flush=True)
    if not python.exists():
        print("Not run: scripts/test-maskrcnn makes the environment that it needs.")
        return True
    command = [python, "-u", "-m", f"tests.benchmarks.{name}", *arguments]
    start = time.monotonic()
    with (
        output_of(run).open("w", encoding="utf-8") as kept,
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as process,
    ):
        for line in process.stdout:
            print(line, end="", flush=True)
            kept.write(line)
    print(f"({time.monotonic() - start:.0f} s)")
    return process.returncode == 0


if __name__ == "__main__":
    OUTPUT.mkdir(parents=True, exist_ok=True)
    if failed := [run for run in chosen(sys.argv[1:]) if not measure(run)]:
        sys.exit(f"Failed: {', '.join(failed)}")
    outputs = [output_of(run) for run in GROUPS["speed"]]
    if all(path.exists() for path in outputs):
        write_page(outputs)
