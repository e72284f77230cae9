"""DCscope's .poly files.

The format knows only polygons with straight edges in linear units. What else a gate is (its
parent, its shape, the corners that were drawn) goes in a first line, which dclab skips.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from anyascii import anyascii

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.gates import Gate, lineage_name, lineages, lineages_named
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.reading import reading
from napari_holotomo.io.tables.text import read_text

_OUR_HEADER = "# napari-holotomo gates "
_MAX_BYTES = 20 * 2**20
_EXPORT_AGAIN = "Export the gate from DCscope again."


def read_poly(path: PathLike) -> list[Gate]:
    """Read the gates in a .poly file.

    Parameters
    ----------
    path : str or Path
        A file from DCscope or from `write_poly`. Only the second kind has nested gates.

    Returns
    -------
    list of Gate
        Each has a new id, and its points are in the units of its features.

    Raises
    ------
    HolotomoError
        If the file is missing or damaged, or holds no polygon.
    """
    path = Path(path)
    with about(path):
        text = _read_text(path)
        sections: list[list[tuple[int, str]]] = []
        originals: list[Gate] = []
        for number, line in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text)), 1):
            if line.startswith(_OUR_HEADER):
                originals += _originals(line)
            elif re.fullmatch(r"\[Polygon\s*\d*\]", line, re.IGNORECASE):
                sections.append([])
            elif sections and line and not line.startswith("#"):
                sections[-1].append((number, line))
        if not sections:
            raise HolotomoError("It holds no polygon. Choose a .poly file from DCscope.")
        gates = [_polygon(lines, n) for n, lines in enumerate(sections, 1)]
        _check_end(text)
        return _restored(gates, originals)


def read_population(paths: Sequence[Path], names: Sequence[str] = ()) -> list[tuple[Path, Gate]]:
    """The gates that an event must all pass: those named, with their parents, or else every one.

    In our own files, gates side by side are different populations, so one must be named.
    """
    by_file = {path: list(lineages(read_poly(path)).values()) for path in dict.fromkeys(paths)}
    files = {line: path for path, lines in by_file.items() for line in lines}

    def listed(lines: Iterable[tuple[Gate, ...]]) -> str:
        return ", ".join(f'"{lineage_name(line)}"' for line in lines)

    chosen: dict[Gate, Path] = {}
    for name in names:
        if len(found := lineages_named(name, list(files))) != 1:
            cause = "Several gates are" if found else "No gate is"
            raise HolotomoError(
                f'{paths[0]}: {cause} named "{name}". Choose one of {listed(found or files)}.'
            )
        chosen |= dict.fromkeys(found[0], files[found[0]])
    if names:
        return [(path, gate) for gate, path in chosen.items()]
    for path, lines in by_file.items():
        if len(lines) > len(lines[-1]) and _OUR_HEADER in _read_text(path):
            raise HolotomoError(
                f"{path}: It holds several populations: {listed(lines)}. Choose one with --name."
            )
    return [(path, line[-1]) for line, path in files.items()]


def write_poly(
    path: PathLike,
    gates: Iterable[Gate],
    *,
    overwrite: bool = False,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Save gates as a .poly file for DCscope, with one polygon for each gate.

    Parameters
    ----------
    path : str or Path
        The file to write.
    gates : iterable of Gate
        DCscope keeps the events that pass all of them. So for a nested gate, give
        `events.gates.lineage(gate.id)`.
    overwrite : bool
        Replace a file that exists.
    inputs : iterable of str or Path
        Files that must never be replaced.

    Raises
    ------
    HolotomoError
        If there is no gate, or if the file exists or cannot be written.
    """
    gates = list(gates)
    if not gates:
        raise HolotomoError(f"{path}: There is no gate to save. Draw one first.")
    lines = []
    first = gates[0]
    plain = first.shape == "polygon" and not any(first.log) and first.name == _name(first)
    if len(gates) > 1 or first.parent or not plain:
        lines.append(_OUR_HEADER + json.dumps([gate.to_json() for gate in gates]))
    for number, gate in enumerate(gates):
        lines += [
            f"[Polygon {number:08d}]",
            f"X Axis = {gate.features[0]}",
            f"Y Axis = {gate.features[-1]}",
            f"Name = {_name(gate)}",
            f"Inverted = {gate.inverted}",
            # Seventeen digits give back the very same numbers.
            *(f"point{n:08d} = {x:.16e} {y:.16e}" for n, (x, y) in enumerate(gate.outline())),
        ]
    with atomic_outputs([path], overwrite=overwrite, inputs=inputs) as (draft,):
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _name(gate: Gate) -> str:
    return _readable(gate.label)


def _readable(name: str) -> str:
    """dclab cannot read a name with "=" or a line break, and on Windows it garbles UTF-8."""
    name = anyascii(name.replace("≤", "at most").replace("≥", "at least"))
    return " ".join(name.replace("=", ":").replace("\0", " ").split()) or "Gate"


def _read_text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > _MAX_BYTES or (text := read_text(path)) is None:
            raise HolotomoError("It is no gate file. Choose a .poly file from DCscope.")
    return text


def _polygon(lines: list[tuple[int, str]], number: int) -> Gate:
    fields: dict[str, str] = {}
    points: dict[int, tuple[float, float]] = {}
    for line_number, line in lines:
        key, equals, value = (part.strip() for part in line.partition("="))
        key = key.lower()
        try:
            if equals and key in ("x axis", "y axis", "name", "inverted") and key not in fields:
                fields[key] = value
            elif key.startswith("point") and int(key[5:]) not in points:
                x, y = map(float, value.strip("[]").split())
                points[int(key[5:])] = x, y
            else:
                raise ValueError
        except ValueError:
            raise HolotomoError(
                f'Line {line_number} is damaged or repeated: "{line[:70]}". {_EXPORT_AGAIN}'
            ) from None
    name = fields.get("name") or f"Polygon {number}"
    if not fields.get("x axis") or not fields.get("y axis"):
        raise HolotomoError(f"The gate {name!r} does not name both its axes. {_EXPORT_AGAIN}")
    if (inverted := fields.get("inverted", "False")) != "True" and inverted.lower() != "false":
        raise HolotomoError(f'The gate {name!r} has "Inverted = {inverted}". Write True or False.')
    return Gate.polygon(
        fields["x axis"].lower(),
        fields["y axis"].lower(),
        [points[key] for key in sorted(points)],
        name,
        inverted=inverted == "True",
    )


def _check_end(text: str) -> None:
    """A file that is cut inside its last number would still give a polygon, but a wrong one."""
    *earlier, last = text.splitlines(keepends=True)
    whole = r"point\d+ = \S+ \S+e[+-]\d{2,3}\s*"
    if last == last.rstrip() and re.fullmatch(whole, earlier[-1]) and not re.fullmatch(whole, last):
        raise HolotomoError(f"It is cut off in its last line. {_EXPORT_AGAIN}")


def _originals(line: str) -> list[Gate]:
    try:
        return [Gate.from_json(record) for record in json.loads(line.removeprefix(_OUR_HEADER))]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise HolotomoError("Its first line is damaged. Remove that line.") from None


def _restored(polygons: list[Gate], originals: list[Gate]) -> list[Gate]:
    """The gates as they were drawn. A polygon that has been edited since stays as it is."""
    if len(polygons) < len(originals):
        raise HolotomoError(
            f"It has only {len(polygons)} of its {len(originals)} gates. Save them again."
        )
    ids = {old.id: new.id for old, new in zip(originals, polygons, strict=False)}
    gates = list(polygons)
    for index, (old, new) in enumerate(zip(originals, polygons, strict=False)):
        outline = old.outline()
        same = (
            (old.features[0].lower(), old.features[-1].lower()) == new.features
            and outline.shape == np.shape(new.points)
            and np.allclose(outline, new.points, rtol=1e-13, atol=0)
        )
        named = old if _name(old) == _readable(new.name) else new
        gates[index] = replace(
            old if same else new,
            id=new.id,
            name=named.name,
            named_inverted=named.named_inverted,
            inverted=new.inverted,
            parent=ids.get(old.parent or ""),
        )
    if len(lineages(gates)) < len(gates):
        raise HolotomoError("Its first line is damaged. Remove that line.")
    return gates
