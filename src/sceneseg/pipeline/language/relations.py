"""How well each region stands in a spatial relation to an anchor: 1 for clearly, 0 for clearly not."""

import numpy as np
from scipy.special import expit

from sceneseg.pipeline.language.layout import Layout, unit

_ROW = 0.25  # metres from a line at which a thing is half in that row
_CLEAR_FRONT = 0.4  # a shorter front says less: a table in the open has none


def closeness(gap: np.ndarray, reach: float) -> np.ndarray:
    """1 when touching, a half at `reach` metres, and falling slowly enough that the nearer still wins."""
    return 1 / (1 + (gap / reach) ** 2)


def leftwards(looking: np.ndarray) -> np.ndarray:
    """The unit direction [..., 2] to the left of someone who looks along `looking`."""
    return unit(looking[..., ::-1] * [-1, 1])


def fit(layout: Layout, kind: str, anchor: int, looking: np.ndarray | None = None) -> np.ndarray:
    """[R]. `looking` [2] is the speaker's line of sight, if they gave one."""
    role = layout.roles[anchor]
    inside, around = layout.shared(anchor)
    if role == "room" and kind != "far":
        return inside
    contact = layout.contact(anchor)
    if kind == "far":
        return 1 - closeness(contact.gap, 1.5)
    if role == "floor":
        return closeness(layout.bottoms - layout.measures.ground, 0.25) if kind != "above" else np.ones(len(layout))
    if role != "object":
        return closeness(contact.usual_gap, 0.5) if kind in ("on", "in") else closeness(contact.gap, 0.35)
    if kind == "of":
        return np.maximum(inside, closeness(contact.usual_gap, 0.15))
    if kind in ("on", "in", "holds", "above", "under"):
        fits = _stacked(layout, kind, anchor)
    elif kind in ("near", "with"):
        fits = closeness((contact.gap + contact.plan_gap) / 2, 0.45)
    else:
        fits = _beside(layout, kind, anchor, looking)
    if kind in ("on", "in"):  # a part of the anchor's own mask, as a book is of its shelf's
        fits = np.maximum(fits, inside)
    return np.where(layout.roles == "room", around, fits)


def _stacked(layout: Layout, kind: str, anchor: int) -> np.ndarray:
    contact, heights = layout.contact(anchor), layout.centers[:, 2]
    rise = heights - heights[anchor]
    overlap = 0.35 * closeness(contact.plan_gap, 0.25) + 0.65 * np.minimum(contact.covered / 0.4, 1)
    if kind == "on":
        lifted = expit((layout.bottoms - layout.bottoms[anchor] - 0.1) / 0.07)
        return overlap * closeness(contact.gap, 0.3) * (0.2 + 0.8 * lifted)
    if kind == "in":
        return overlap * closeness(contact.gap, 0.3)
    if kind == "above":
        return (0.6 * closeness(contact.plan_gap, 0.35) + 0.4 * overlap) * expit(rise / 0.1)
    if kind == "holds":
        return closeness(contact.gap, 0.2) * expit((layout.tops[anchor] - layout.bottoms - 0.2) / 0.1)
    lower = expit((layout.tops[anchor] - heights) / 0.08)
    return (0.5 * closeness(contact.plan_gap, 0.35) + 0.5 * overlap) * lower


def _beside(layout: Layout, kind: str, anchor: int, looking: np.ndarray | None) -> np.ndarray:
    contact, fronts = layout.contact(anchor), layout.fronts
    offsets = layout.centers[:, :2] - layout.centers[anchor, :2]
    away = unit(offsets)
    if kind in ("left", "right"):
        sight = -(layout.open_sides + layout.open_sides[anchor]) if looking is None else looking
        side = (away * leftwards(sight)).sum(1) * (1 if kind == "left" else -1)
        doubt = 0.25 if looking is None else 0.02  # the speaker may have stood elsewhere
        return closeness(contact.gap, 0.8) * (doubt + (1 - doubt) * expit(side / 0.2))
    fronts = fronts / np.linalg.norm(fronts, axis=1, keepdims=True).clip(min=_CLEAR_FRONT)
    ahead, turned = away @ fronts[anchor], -(away * fronts).sum(1)
    if kind == "front":  # at the anchor's front, or turned to it, as a chair in front of a table is
        return closeness(contact.gap, 0.6) * (0.3 + 0.7 * expit(np.maximum(ahead, turned - 0.5) / 0.25))
    if kind == "behind":
        return closeness(contact.gap, 0.6) * (0.4 + 0.6 * expit(np.maximum(-ahead, turned) / 0.25))
    if kind == "faces":
        return closeness(contact.gap, 2.0) * (0.1 + 0.9 * expit((turned - 0.4) / 0.2))
    if kind == "across":
        return (1 - 0.6 * closeness(contact.gap, 0.4)) * (0.1 + 0.9 * expit(((ahead + turned) / 2 - 0.4) / 0.2))
    plan = layout.surface.xyz[layout.probes[anchor], :2]  # at its end
    length = np.linalg.eigh(np.cov(plan.T))[1][:, -1]
    along = np.abs(offsets @ length) / max(layout.sizes[anchor, 0] / 2, 0.1)
    return closeness(contact.gap, 0.45) * (0.15 + 0.85 * expit((along - 0.8) / 0.12))


def between(layout: Layout, first: int, second: int) -> np.ndarray:
    """[R]: near both anchors, and with one on either side."""
    near = np.sqrt(closeness(layout.contact(first).gap, 0.7) * closeness(layout.contact(second).gap, 0.7))
    if (layout.roles[[first, second]] != "object").any():
        return near
    a, b = (unit(layout.centers[anchor] - layout.centers) for anchor in (first, second))
    return near * (0.05 + 0.95 * expit((-(a * b).sum(1) - 0.3) / 0.2))


def row_through(layout: Layout, member: int, others: np.ndarray, peers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the lines from a region to each of `others`, the one that holds most of `peers` [R], such as a table's side.

    Returns each region's weight in that row [R], and the row's leftward direction [2] as seen from its open side.
    """
    offsets = layout.centers[:, :2] - layout.centers[member, :2]
    normals = leftwards(offsets[others])
    rows = peers * closeness(normals @ offsets.T, _ROW)
    best = (rows.sum(1) * normals.any(1)).argmax()
    is_open = rows[best] @ layout.open_sides @ normals[best] > 0
    return rows[best], leftwards(-normals[best] if is_open else normals[best])
