"""From named or bare columns to a `Scan`: the rules that every format shares."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count

_POINTS = [("x", "y", "z"), ("easting", "northing", "elevation"), ("easting", "northing", "height"),
           ("east", "north", "height"), ("posx", "posy", "posz"), ("pointx", "pointy", "pointz")]  # fmt: skip
_COLORS = [("red", "green", "blue"), ("r", "g", "b"), ("diffusered", "diffusegreen", "diffuseblue"), ("rf", "gf", "bf"),
           ("colorred", "colorgreen", "colorblue"), ("colorr", "colorg", "colorb")]  # fmt: skip
_NORMALS = [("nx", "ny", "nz"), ("normalx", "normaly", "normalz")]
_INTENSITY = [("intensity",), ("scalarintensity",), ("reflectance",), ("scalarreflectance",), ("i",)]
LABEL_FIELDS = ("semantic", "instance", "score", "reviewed")  # the columns that exports add
_SAMPLE_ROWS = 100_000


def column_key(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets: 'Normal_X (m)' gives 'normalx'."""
    return re.sub(r"[(\[].*?[)\]]|[\W_]", "", name).lower()


def field_name(column: str) -> str:
    """A column's name as one word, without the prefix under which CloudCompare keeps it in a PLY."""
    return "_".join(column.removeprefix("scalar_").split()) or "field"


def carried_fields(scan: Scan) -> dict[str, np.ndarray]:
    """The scan's other columns, for an export. Labels that it came with give way to the new ones.

    Only those of an earlier export are dropped; a user's own column of the same name is kept as `input_<name>`.
    """
    fields = {}
    for column, values in scan.fields.items():
        if (name := field_name(column)).lower() not in LABEL_FIELDS:
            fields[name] = values
        elif not set(LABEL_FIELDS[:3]) <= set(map(field_name, scan.fields)):
            fields[f"input_{name}"] = values
    return fields


def names_coordinates(names: Sequence[str]) -> bool:
    keys = {column_key(name) for name in names}
    return any(keys.issuperset(choice) for choice in _POINTS)


def to_colors(values: np.ndarray) -> np.ndarray:
    """uint8 [N, 3] from colours that run from 0 to 1, -1 to 1, 0 to 255 or 0 to 65535."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    finite = np.isfinite(values)
    low, high = values.min(initial=0, where=finite), values.max(initial=0, where=finite)
    scale, shift = 1.0, 0.5
    if high >= 256:
        scale, shift = 1 / 256, 0.0  # rounding down undoes both ways of widening a byte: times 256 and times 257
    elif high <= 2 and values.dtype.kind in "fb":  # some writers overshoot 1 a little
        scale, shift = (127.5, 128.0) if low < -0.25 else (255.0, 0.5)
    colors = np.empty(values.shape, np.uint8)
    for channel in range(3):
        colors[:, channel] = np.nan_to_num(values[:, channel].clip(low, high) * scale + shift, False).clip(0, 255)
    return colors


def stack(columns: Sequence[np.ndarray], dtype: type | np.dtype | None = None) -> np.ndarray:
    """Columns [N] side by side, without a copy of each on the way."""
    table = np.empty((len(columns[0]), len(columns)), dtype or np.result_type(*columns))
    with np.errstate(invalid="ignore", over="ignore"):
        for index, column in enumerate(columns):
            table[:, index] = column
    return table


def scan_from_columns(columns: Mapping[str, np.ndarray]) -> Scan:
    """A scan from columns [N] under any of their usual names. The rest become its `fields`."""
    rest = dict(columns)
    names = {column_key(name): name for name in reversed(rest)}

    def take(choices: Sequence[tuple[str, ...]], dtype: type | None = None) -> np.ndarray | None:
        keys = next((choice for choice in choices if all(key in names for key in choice)), None)
        return None if keys is None else stack([rest.pop(names[key]) for key in keys], dtype)

    points = take(_POINTS, np.float64)
    if points is None:
        found = ", ".join(repr(name[:30]) for name in list(columns)[:12]) or "none"
        raise FormatError(f"it has no columns named x, y and z (found: {found}). Export it with coordinates.")
    colors, normals, intensity = take(_COLORS), take(_NORMALS, np.float32), take(_INTENSITY, np.float32)
    return Scan(
        points,
        None if colors is None else to_colors(colors),
        normals=normals,
        intensity=None if intensity is None else intensity[:, 0],
        fields={name: np.array(column) for name, column in rest.items() if column_key(name) != "alpha"},
    )


def scan_from_table(table: np.ndarray) -> Scan:
    """A scan from unnamed columns [N, 3 or more]: x, y and z, then whatever the values show the others to be."""
    if table.dtype.names:
        return scan_from_columns(split_records(table))
    if table.dtype.kind not in "fiu" or table.ndim not in (2, 3) or not 3 <= table.shape[-1] <= 64:
        hint = " Transpose it." if table.ndim == 2 and table.shape[0] in (3, 6) else ""
        raise FormatError(
            f"expected numbers of shape [N, 3] (xyz) or [N, 6] (xyzrgb), not {table.dtype} {list(table.shape)}.{hint}"
        )
    table = table.reshape(-1, table.shape[-1])
    check_count(len(table))
    return scan_from_columns(dict(zip(guess_names(table), table.T, strict=True)))


def split_records(records: np.ndarray) -> dict[str, np.ndarray]:
    """The numeric, one-valued fields of a structured array."""
    records = records.reshape(-1)
    columns = {name: records[name] for name in records.dtype.names or ()}
    return {name: column for name, column in columns.items() if column.ndim == 1 and column.dtype.kind in "fiub"}


def guess_names(table: np.ndarray) -> list[str]:
    """Names for the columns of [N, C], of which the first three are coordinates."""
    width = table.shape[1]
    names = ["x", "y", "z", *(f"column_{index + 1}" for index in range(3, width))]
    sample = table[:: len(table) // _SAMPLE_ROWS + 1].astype(np.float64)
    sample = sample[(np.abs(sample) < 1e30).all(1)]
    free = list(range(3, width - 2))  # where a triple may start
    for start in free:
        if _are_normals(sample[:, start : start + 3]):
            names[start : start + 3] = _NORMALS[0]
            free = [other for other in free if abs(other - start) > 2]
            break
    likeness = {start: _colour_likeness(sample[:, start : start + 3]) for start in free}
    if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] > -np.inf:
        names[best : best + 3] = _COLORS[0]
    if width > 3 and names[3] == "column_4":
        names[3] = "intensity"
    return names


def _are_normals(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    unit = np.abs(lengths - 1) < 0.02
    # Pure red, green and blue are unit vectors too, but none of their parts is negative.
    return bool((triple < 0).any() and unit.sum() > 0.9 * np.count_nonzero(lengths))


def _colour_likeness(triple: np.ndarray) -> float:
    """Higher the more alike three columns are, as red, green and blue are; -inf if they cannot be colours."""
    if triple.min(initial=0) < -1.01 or triple.max(initial=0) > 65535:
        return -np.inf
    spread = np.ptp(triple, axis=1).sum() / max(np.abs(triple).max(1, initial=0).sum(), 1e-9)
    return round(-spread, 2)


def join_scans(scans: Sequence[Scan]) -> Scan:
    """The rows of `scans`, one after another. Where only some have colour or intensity, the others get grey or NaN."""
    if len(scans) < 2:
        return scans[0] if scans else Scan(np.empty((0, 3)))

    def joined(name: str, fill: np.ndarray) -> np.ndarray | None:
        parts = [getattr(scan, name) for scan in scans]
        if all(part is None for part in parts):
            return None
        blanks = (np.broadcast_to(fill, (len(scan), *fill.shape)) for scan in scans)
        return np.concatenate([blank if part is None else part for part, blank in zip(parts, blanks, strict=True)])

    starts = np.cumsum([0, *map(len, scans)])
    faces = [scan.faces + start for scan, start in zip(scans, starts, strict=False) if scan.faces is not None]
    viewpoints = [scan.viewpoints for scan in scans if scan.viewpoints is not None]
    return Scan(
        np.concatenate([scan.points for scan in scans]),
        joined("colors", np.full(3, 128, np.uint8)),
        np.concatenate(faces) if faces else None,
        intensity=joined("intensity", np.array(np.nan, np.float32)),
        viewpoints=np.concatenate(viewpoints) if viewpoints else None,
        up=scans[0].up,
    )
