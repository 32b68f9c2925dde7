"""From named or bare columns to a `Scan`: the rules that every format shares."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sceneseg.core.frame import METRES
from sceneseg.core.scan import Scan
from sceneseg.io.checks import FormatError, check_count
from sceneseg.io.guessing import guess_names, unpack_colors

RGB = ("red", "green", "blue")
_HEIGHTS = ("elevation", "height", "z", "elev", "altitude")
_SURVEYED = [(*plan, height) for plan in (("easting", "northing"), ("east", "north")) for height in _HEIGHTS]
_POINTS = [("x", "y", "z"), *_SURVEYED, ("posx", "posy", "posz"), ("pointx", "pointy", "pointz")]
_COLORS = [RGB, ("r", "g", "b"), ("diffusered", "diffusegreen", "diffuseblue"), ("rf", "gf", "bf"),
           ("colorred", "colorgreen", "colorblue"), ("colorr", "colorg", "colorb")]  # fmt: skip
_NORMALS = [("nx", "ny", "nz"), ("normalx", "normaly", "normalz")]
_INTENSITY = [("intensity",), ("scalarintensity",), ("reflectance",), ("scalarreflectance",), ("i",)]
LABEL_FIELDS = ("semantic", "instance", "score", "reviewed")  # the columns that exports add
PACKED_COLORS = ("rgb", "rgba")
_UNIT_WORDS = {
    "m": "m|met(?:er|re)s?",
    "cm": "cm",
    "mm": "mm",
    "ft": "(?:us[ -]?)?f(?:t|eet|oot)(?:us)?",
    "in": "in|inch(?:es)?",
}
_UNIT = re.compile(rf"(?:[_ /]|[(\[] *)(?:{'|'.join(f'({words})' for words in _UNIT_WORDS.values())}) *[)\]]?$", re.I)


def column_key(name: str) -> str:
    """A column's name without case, punctuation or a unit: 'Normal_X (m)' gives 'normalx'."""
    return re.sub(r"[(\[].*?[)\]]|[\W_]", "", _UNIT.sub("", name)).lower()


def _column_unit(name: str) -> str | None:
    match = _UNIT.search(name)
    return list(_UNIT_WORDS)[match.lastindex - 1] if match and match.lastindex else None


def named_unit(metres: float | None) -> str | float | None:
    """The name of a unit of that length if it has one, else the length. The US survey foot passes for a foot."""
    if not metres:
        return None
    return next((name for name, length in METRES.items() if abs(metres / length - 1) < 1e-4), metres)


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


def to_bytes(fractions: np.ndarray) -> np.ndarray:
    """uint8, from values that run from 0 to 1."""
    return (np.nan_to_num(fractions).clip(0, 1) * 255 + 0.5).astype(np.uint8)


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

    axes = next((choice for choice in _POINTS if all(key in names for key in choice)), ())
    units = [_column_unit(names[key]) for key in axes]
    points = take(_POINTS, np.float64)
    if points is None:
        found = ", ".join(repr(name[:30]) for name in list(columns)[:12]) or "none"
        raise FormatError(f"it has no columns named x, y and z (found: {found}). Export it with coordinates.")
    if units[0] and units[2] and units[0] != units[2]:
        points[:, 2] *= METRES[units[2]] / METRES[units[0]]
    colors, normals, intensity = take(_COLORS), take(_NORMALS, np.float32), take(_INTENSITY, np.float32)
    if colors is None and (packed := next((names[key] for key in PACKED_COLORS if key in names), None)):
        colors = unpack_colors(rest.pop(packed))
    return Scan(
        points,
        None if colors is None else to_colors(colors),
        normals=normals,
        intensity=None if intensity is None else intensity[:, 0],
        fields={name: np.array(column) for name, column in rest.items() if column_key(name) != "alpha"},
        units=units[0],
    )


def without_zero_rows(scan: Scan) -> Scan:
    """For a scanner's grid, in its own coordinates: a row at 0 0 0 had no return, and becomes NaN."""
    return replace(scan, points=np.where(scan.points.any(1, keepdims=True), scan.points, np.nan))


def scan_from_table(table: np.ndarray) -> Scan:
    """A scan from unnamed columns [N, 3 or more]: whatever their values show them to be."""
    if table.dtype.names:
        return scan_from_columns(split_records(table))
    if table.dtype.kind not in "fiu" or table.ndim not in (2, 3) or not 3 <= table.shape[-1] <= 64:
        hint = " Transpose it." if table.ndim == 2 and table.shape[0] in (3, 6) else ""
        raise FormatError(
            f"expected numbers of shape [N, 3] (xyz) or [N, 6] (xyzrgb), not {table.dtype} {list(table.shape)}.{hint}"
        )
    rows = table.reshape(-1, table.shape[-1])
    check_count(len(rows))
    names = guess_names(rows)
    scan = scan_from_columns(dict(zip(names, rows.T, strict=True)))
    if first := names.index("x"):
        note = f"columns {first + 1} to {first + 3} were taken for x, y and z, as those before look like indices"
        scan = replace(scan, notes=(note,))
    return without_zero_rows(scan) if table.ndim == 3 else scan


def split_records(records: np.ndarray) -> dict[str, np.ndarray]:
    """The numeric, one-valued fields of a structured array."""
    records = records.reshape(-1)
    columns = {name: records[name] for name in records.dtype.names or ()}
    return {name: column for name, column in columns.items() if column.ndim == 1 and column.dtype.kind in "fiub"}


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
    shared = [name for name in scans[0].fields if all(name in scan.fields for scan in scans)]
    viewpoints = [scan.viewpoints for scan in scans if scan.viewpoints is not None]
    return Scan(
        np.concatenate([scan.points for scan in scans]),
        joined("colors", np.full(3, 128, np.uint8)),
        np.concatenate(faces) if faces else None,
        intensity=joined("intensity", np.array(np.nan, np.float32)),
        viewpoints=np.concatenate(viewpoints) if viewpoints else None,
        fields={name: np.concatenate([scan.fields[name] for scan in scans]) for name in shared},
        up=scans[0].up,
    )
