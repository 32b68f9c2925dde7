"""What columns without names hold, judged by their values."""

import numpy as np

_SAMPLE_ROWS = 100_000
_ENOUGH = 20  # rows, for an order or a pattern to mean something
_LEAST_NORMAL_BITS = np.uint32(1 << 24).view(np.float32)  # a float with a colour's 24 bits is smaller than this
_OPAQUE_BITS = np.uint32(0xFF << 24).view(np.float32)  # and with full alpha it is below this, or NaN


def guess_names(table: np.ndarray) -> list[str]:
    """Names for the columns of [N, C]: indices perhaps, the coordinates, and what the values show the rest to be."""
    sample = table[:: len(table) // _SAMPLE_ROWS + 1].astype(np.float64)
    first, width = count_indices(sample), table.shape[1]
    names = [f"column_{index + 1}" for index in range(width)]
    names[first : first + 3] = "xyz"
    others = [index for index in range(first + 3, width) if not _counts_up(sample[:, index])]
    if packed := [index for index in others if _is_packed_color(sample[:, index])][:1]:
        names[packed[0]] = "rgb"
        others.remove(packed[0])
        sample[:, packed[0]] = 0
    sample = sample[(np.abs(sample) < 1e30).all(1)]
    free = [start for start in others if start + 1 in others and start + 2 in others]  # where a triple may start
    for start in free:
        if _are_normals(sample[:, start : start + 3]):
            names[start : start + 3] = "nx", "ny", "nz"
            free = [other for other in free if abs(other - start) > 2]
            break
    likeness = {start: _color_likeness(sample[:, start : start + 3]) for start in free if not packed}
    if likeness and likeness[best := max(likeness, key=likeness.__getitem__)] > -np.inf:
        names[best : best + 3] = "red", "green", "blue"
    if first + 3 in others and names[first + 3].startswith("column_"):
        names[first + 3] = "intensity"
    return names


def count_indices(table: np.ndarray) -> int:
    """How many of the first columns of [N, C] are no coordinates: point numbers, times, or a row and a column."""
    table = table[np.isfinite(table[:, :3]).all(1)]
    spare = table.shape[1] - 3
    if not spare or len(table) < 3:
        return 0
    whole = (np.nan_to_num(table[:, :6]) % 1 == 0).all(0)
    indices = whole & (table[:, :6] >= 0).all(0) & (np.ptp(table[:, :6], axis=0) > 0)
    # Coordinates may be whole numbers too, as on a grid. Normals or colours after them then have fractions.
    described = spare >= 3 and np.abs(np.nan_to_num(table[:, 3:6])).max() <= 1.01 < np.abs(table[:, 2]).max()
    if not described and spare >= 2 and whole[:2].all() and indices[:2].any() and not whole[2:5].any():
        return 2
    is_unique = len(np.unique(table[:, 0])) == len(table)
    if indices[0] and not whole[1:4].any() and (is_unique or not described):
        return 1
    is_clock = table[0, 0] > 1e8 and (np.diff(table[:, 0]) >= 0).all()  # seconds since 1970 or 1980
    return int(is_clock or _counts_up(table[:, 0]))


def _counts_up(column: np.ndarray) -> bool:
    return len(column) > _ENOUGH and bool((np.diff(column) >= 1).all() and (column % 1 == 0).all())


def has_color_bits(values: np.ndarray) -> np.ndarray:
    """bool: the floats whose bits are those of a packed colour, as PCL and ROS store it."""
    return ((values > 0) & (values < _LEAST_NORMAL_BITS)) | (values <= _OPAQUE_BITS)


def _is_packed_color(column: np.ndarray) -> bool:
    """Red, green and blue in one number: the bits of a float, or an integer of 24 bits, perhaps below full alpha."""
    values = column[np.isfinite(column) & (column != 0)]
    if not len(values):
        return False
    if has_color_bits(values).all():
        return True
    if (values % 1).any() or np.abs(values).max() >= 2**32 or np.median(np.abs(values)) < 2**16:
        return False
    is_ordered = len(values) > _ENOUGH and (np.diff(values) >= 0).all()  # as times are
    alpha = values.astype(np.int64) >> 24 & 255
    return not is_ordered and bool((alpha == 0).all() or (alpha == 255).all())


def unpack_colors(column: np.ndarray) -> np.ndarray:
    """uint8 [N, 3], from 0xRRGGBB as an integer, as a whole float, or as the bits of a float32."""
    if column.dtype.kind == "f" and (has_color_bits(column).any() or (column % 1 != 0).mean() > 0.5):
        bits = column.astype(np.float32).view(np.uint32)
    else:
        bits = np.nan_to_num(column).astype(np.int64)
    return np.stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)], 1)


def _are_normals(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    unit = np.abs(lengths - 1) < 0.02
    # Pure red, green and blue are unit vectors too, but none of their parts is negative.
    return bool((triple < 0).any() and unit.sum() > 0.9 * np.count_nonzero(lengths))


def _color_likeness(triple: np.ndarray) -> float:
    """Higher the more alike three columns are, as red, green and blue are; -inf if they cannot be colours."""
    if triple.min(initial=0) < -1.01 or triple.max(initial=0) > 65535:
        return -np.inf
    tops = triple.max(0, initial=0)
    has_shares = ((triple % 1 != 0).any(0) & (tops <= 1)).any()
    has_bytes = ((tops > 0) & (tops <= 255)).any()
    if (has_shares and tops.max() > 2) or (has_bytes and tops.max() > 1000):
        return -np.inf  # they are on different scales, as an intensity and two indices are
    spread = np.ptp(triple, axis=1).sum() / max(np.abs(triple).max(1, initial=0).sum(), 1e-9)
    return round(-spread, 2)
