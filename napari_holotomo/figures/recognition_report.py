"""A recognition as JSON, as a table, and as a figure with the curves of its tests."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.figures.drawing import Line, Marker, Panel, save_figure
from napari_holotomo.inline.recognition.matching import Match, Ranking
from napari_holotomo.inline.recognition.specimen import VARIABLES
from napari_holotomo.inline.recognition.statistics import LEVEL, least_sound_size
from napari_holotomo.inline.recognition.trials import TRIALS, Curves, Trials, curves
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import Inputs, provenance
from napari_holotomo.workflows.inline.recognition import Recognition, Sighting

TABLES = ("", "curves", "frames")
COLOURS = {"volume": "#2fa4e7", "section": "#f28e2b", "unknown": "#2bab6f", "reference": "#8d93a1"}
HEADER = ("Reference", "Distance", "Box's M", "then T²")
_MOST_RUNS = 12


def ranking_rows(ranking: Ranking) -> list[list[str]]:
    """Under `HEADER`. Each distance stands beside its reference's limit."""
    return [
        [
            match.reference.name,
            f"{match.distance:.2f} {'≤' if match.matches else '>'} {match.reference.limit:.2f}",
            f"{match.volume.box_m_share:.0%}",
            f"{match.volume.match_share:.0%}",
        ]
        for match in ranking.matches
    ]


def counts_text(recognition: Recognition) -> str:
    """Such as "prey 104, none of these 3, no organism 2"."""
    counts = [f"{name} {count:,}" for name, count in recognition.counts.items()]
    if unanswered := sum(sighting.ranking is None for sighting in recognition.sightings):
        counts.append(f"no answer {unanswered:,}")
    return ", ".join(counts)


def places_text(recognition: Recognition) -> str:
    """Which frames, or which organisms of one, have each name. Such as "prey: frame 0–3, 7"."""
    is_video = any(sighting.frame for sighting in recognition.sightings)
    places: dict[str, list[int]] = {}
    for seen in recognition.sightings:
        if seen.ranking and seen.ranking.recognised:
            place = seen.frame if is_video else seen.number + 1
            places.setdefault(seen.ranking.answer, []).append(place)
    what = "frame" if is_video else "no."
    return " ".join(f"{name}: {what} {_runs(numbers)}." for name, numbers in places.items())


def _runs(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    texts = [f"{run[0]}–{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts[:_MOST_RUNS]) + (", …" if len(texts) > _MOST_RUNS else "")


def recognition_record(recognition: Recognition) -> dict[str, Any]:
    """All of it, ready for JSON."""
    overall = recognition.overall
    frames = [
        _place(sighting) | (_ranking(sighting.ranking) if sighting.ranking else {"answer": None})
        for sighting in recognition.sightings
    ]
    return provenance(
        "recognition",
        {"recording": recognition.path},
        **_ranking(overall),
        notes=recognition.notes,
        counts=recognition.counts,
        optics=overall.specimens[0].optics,
        settings=recognition.settings | {"level": LEVEL, "trials": TRIALS},
        frames=frames,
    )


def share_lines(drawn: Curves) -> list[Line]:
    """Percent against the sample size: Box's M alone is dashed."""
    lines = []
    for name, title, series in (
        ("volume", "Volume", drawn.volume),
        ("section", "One section", drawn.section),
    ):
        sizes = [each.sample_size for each in series]
        box, both = 100 * np.array([(t.box_m_share, t.match_share) for t in series]).T
        lines.append(Line(sizes, box, f"{title}: Box's M", COLOURS[name], dashed=True))
        lines.append(Line(sizes, both, f"{title}: then T²", COLOURS[name]))
    return lines


def r_lines(drawn: Curves, reference: str) -> list[Line]:
    return [
        Line(drawn.sizes, drawn.reference_r, reference, COLOURS["reference"]),
        Line(drawn.sizes, drawn.r, "This organism", COLOURS["unknown"]),
    ]


def save_recognition(
    path: PathLike,
    recognition: Recognition,
    against: str | None = None,
    *,
    inputs: Inputs | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Plot the curves `against` one reference (default: the nearest), and tabulate all."""
    overall = recognition.overall
    every = {m: curves(overall.specimens, m.reference.specimens) for m in overall.matches}
    shown = overall.match(against)
    name, least = shown.reference.name, least_sound_size(VARIABLES)
    sizes = "Pixels in a sample"
    shares: list[Line | Marker] = [*share_lines(every[shown]), Marker(least, colour="#bbbbbb")]
    panels = [
        Panel(shares, sizes, "Trials that match [%]", y_range=(-2, 102), title=f"Against {name}"),
        Panel(r_lines(every[shown], name), sizes, "Intercorrelation r", y_range=(0, 1)),
    ]
    tables = (
        [_match_row(match) for match in overall.matches],
        [row for match, drawn in every.items() for row in _curve_rows(match, drawn)],
        [_sighting_row(sighting) for sighting in recognition.sightings],
    )
    record = recognition_record(recognition)
    nearest = ", ".join(f"{row[0]} {row[1]}" for row in ranking_rows(overall)[:5])
    return save_figure(
        path,
        panels,
        {
            table: {column: [row[column] for row in rows] for column in rows[0]}
            for table, rows in zip(TABLES, tables, strict=True)
        },
        title=f"{recognition.path.name}: {overall.answer}",
        caption=f"Distances and calibrated limits: {nearest}. The curves are the plain "
        f"tests, at a level of 1/{1 / LEVEL:,.0f} over {TRIALS} trials. Below {least} pixels, "
        f"Box's approximation is poor for the volume's {VARIABLES} variables.",
        inputs={"recording": recognition.path, **(inputs or {})},
        details={key: record[key] for key in ("answer", "notes", "counts", "optics", "settings")},
        overwrite=overwrite,
    )


def _ranking(ranking: Ranking) -> dict[str, Any]:
    matches = [_match(m) | {"volume": m.volume, "section": m.section} for m in ranking.matches]
    return {
        "answer": ranking.answer,
        "recognised": ranking.recognised,
        "r": ranking.r,
        "ranking": matches,
    }


def _match(match: Match) -> dict[str, Any]:
    return {
        "reference": match.reference.name,
        "specimens": len(match.reference.specimens),
        "distance": match.distance,
        "limit": match.reference.limit,
        "matches": match.matches,
    }


def _match_row(match: Match) -> dict[str, Any]:
    row = _match(match) | {"sample_size": match.volume.sample_size}
    for name, tests in (("volume", match.volume), ("section", match.section)):
        row |= {f"{name}_{key}": value for key, value in _tests(tests).items()}
    return row


def _tests(tests: Trials) -> dict[str, float]:
    return {k: v for k, v in vars(tests).items() if k not in ("sample_size", "variables")}


def _curve_rows(match: Match, drawn: Curves) -> list[dict[str, Any]]:
    rows = []
    for tests in (*drawn.volume, *drawn.section):
        at, whole = drawn.sizes.index(tests.sample_size), tests.variables == VARIABLES
        rows.append(
            {"reference": match.reference.name}
            | vars(tests)
            | {
                "box_m_sound": tests.sample_size >= least_sound_size(tests.variables),
                "r": drawn.r[at] if whole else None,
                "reference_r": drawn.reference_r[at] if whole else None,
            }
        )
    return rows


def _place(sighting: Sighting) -> dict[str, Any]:
    return {
        "frame": sighting.frame,
        "organism": sighting.number,
        **{name: getattr(sighting.organism, name, None) for name in ("x_px", "y_px", "z_um")},
        "status": sighting.problem or "ok",
    }


def _sighting_row(sighting: Sighting) -> dict[str, Any]:
    row = _place(sighting) | dict.fromkeys(("answer", "nearest", "distance"))
    if ranking := sighting.ranking:
        first = ranking.matches[0]
        row.update(answer=ranking.answer, nearest=first.reference.name, distance=first.distance)
    return row
