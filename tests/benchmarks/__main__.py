"""Measure the manual's figures again, one benchmark after another: `scripts/figures [NAME...]`.

A name is a benchmark, or one of the groups `speed`, `accuracy` and `training`. Each benchmark's
output is shown, and kept in build/figures.
"""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
OUTPUT = ROOT / "build/figures"
GROUPS = {
    "speed": [
        "phase",
        "tomogram",
        "labelling",
        "gating",
        "experiment",
        "exchange",
        "flow_speed",
        "can_speed",
        "classifier_speed",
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
        "can_accuracy",
        "comparisons",
        "assisted",
        "groups",
        "doublets",
        "focus",
        "recognition",
        "recognition_levels",
    ],
    "training": [
        "can_training narrow",
        "can_training absorbing",
        "can_training published",
        "classifiers",
        "classifiers --labels all --steps 1200",
        "cell_lines",
        "feature_map --events 7000",
        "mask_rcnn build/figures/mask_rcnn",
    ],
}


def chosen(names):
    every = {run: group for group, runs in GROUPS.items() for run in runs}
    known = {*GROUPS, *(run.split()[0] for run in every)}
    if unknown := set(names) - known:
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(sorted(known))}.")
    return [run for run, group in every.items() if not names or {group, run.split()[0]} & {*names}]


def measure(run):
    """False if it failed."""
    name, *arguments = run.split()
    python = ROOT / ".venv-maskrcnn/bin/python" if name == "mask_rcnn" else Path(sys.executable)
    print(f"\n== {run}", flush=True)
    if not python.exists():
        print("Not run: scripts/test-maskrcnn makes the environment that it needs.")
        return True
    command = [python, "-u", "-m", f"tests.benchmarks.{name}", *arguments]
    start, record = time.monotonic(), OUTPUT / f"{run.replace('/', ' ')}.txt"
    with (
        record.open("w", encoding="utf-8") as kept,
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
