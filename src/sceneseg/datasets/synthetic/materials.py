"""What surfaces look like to a colour camera and to a depth camera."""

import colorsys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sceneseg.datasets.synthetic.dice import Dice

Color = tuple[float, ...]  # red, green, blue from 0 to 1
BLOTCHES, TILES, PRINT = range(3)
# Columns of `Material.row`.
COLOR, ACCENT, FREQUENCY, PATTERN, SHARPNESS, DROPOUT, ROUGHNESS = 0, 3, 6, 9, 10, 11, 12


@dataclass(frozen=True)
class Material:
    color: Color
    accent: Color
    frequency: tuple[float, float, float] = (3, 3, 3)  # pattern features a metre, along the room's axes
    pattern: int = BLOTCHES
    sharpness: float = 1.0
    dropout: float = 0.0  # 0 always returns a depth, 1 never does
    roughness: float = 0.0  # metres of false relief that a depth camera sees

    @cached_property
    def row(self) -> np.ndarray:
        rest = (self.pattern, self.sharpness, self.dropout, self.roughness)
        return np.array([*self.color, *self.accent, *self.frequency, *rest], np.float32)


def hsv(hue: float, saturation: float, value: float) -> Color:
    return colorsys.hsv_to_rgb(hue % 1, saturation, value)


def shade(color: Color, factor: float) -> Color:
    return tuple(min(1.0, channel * factor) for channel in color)


def plain(color: Color, dropout: float = 0.0, roughness: float = 0.0) -> Material:
    return Material(color, shade(color, 0.9), dropout=dropout, roughness=roughness)


def any_color(d: Dice) -> Color:
    """Mostly the greys, beiges and muted tones of real interiors."""
    kind = d.weighted({"dark": 3, "grey": 2, "white": 2, "earth": 3, "muted": 3, "bright": 1.2})
    if kind in ("dark", "grey", "white"):
        value = {"dark": d(0.07, 0.25), "grey": d(0.3, 0.65), "white": d(0.75, 0.95)}[kind]
        return hsv(d.pick(0.1, 0.6), d(0, 0.15), value)
    if kind == "earth":
        return hsv(d(0.04, 0.13), d(0.15, 0.55), d(0.25, 0.85))
    hue = d.pick(0.0, 0.6, 0.62, 0.3, d(0, 1)) + d.around(0.03)
    return hsv(hue, d(0.2, 0.55), d(0.2, 0.65)) if kind == "muted" else hsv(hue, d(0.45, 0.8), d(0.35, 0.75))


def plastic(d: Dice) -> Material:
    return plain(any_color(d))


def white(d: Dice) -> Material:
    return plain(hsv(d(0.08, 0.16), d(0, 0.12), d(0.78, 0.96)))


def black(d: Dice) -> Material:
    return plain(hsv(d(0, 1), d(0, 0.2), d(0.06, 0.2)), d(0, 0.22), d(0, 0.004))


def metal(d: Dice) -> Material:
    grey = hsv(0.1, d(0, 0.1), d(0.4, 0.75))
    return Material(grey, shade(grey, 0.6), (5, 5, 1), dropout=d(0.05, 0.28), roughness=d(0, 0.006))


def wood(d: Dice) -> Material:
    value = d(0.2, 0.85)
    color = hsv(d(0.03, 0.07) + 0.05 * value, d(0.35, 0.7) - 0.12 * value, value)
    return Material(color, shade(color, d(0.7, 0.92)), d.pick((1.5, 14, 14), (14, 1.5, 14), (14, 14, 1.5)))


def panel(d: Dice) -> Material:
    """The finish of a table or a cupboard."""
    return d.weighted({wood: 6, white: 2, black: 0.8, plastic: 1})(d)


def polished(d: Dice, material: Material) -> Material:
    """Sometimes glossy, with reflections in its colour and its depth."""
    if d.chance(0.65):
        return material
    gloss = d(0.1, 0.5)
    sheen = tuple(channel + (1 - channel) * gloss for channel in material.color)
    return Material(material.color, sheen, (2, 2, 2), BLOTCHES, d(1, 4), d(0, 0.25), d(0, 0.005))


def casing(d: Dice) -> Material:
    """The finish of an appliance."""
    return d.pick(white, white, black, metal)(d)


def legs(d: Dice) -> Material:
    """Chrome legs are mostly lost to a depth camera."""
    return replace(metal(d), dropout=d(0.4, 0.9)) if d.chance(0.15) else d.pick(black, black, metal, metal, wood)(d)


def fabric(d: Dice, patterned: float = 0.25) -> Material:
    color, size = any_color(d), d(5, 25)
    if not d.chance(patterned):
        return Material(color, shade(color, d(0.7, 0.95)), (size, size, size))
    frequency = d.pick((size, size, size), (size, size, size), (size, 0, 0), (0, size, 0), (0, 0, size))
    return Material(color, any_color(d), frequency, d.pick(BLOTCHES, BLOTCHES, TILES), d(1, 6))


def printed(d: Dice) -> Material:
    """Pictures, packaging and papers."""
    size = d(4, 16)
    return Material(any_color(d), any_color(d), (size, size, size), PRINT, d(2, 6))


def cardboard(d: Dice) -> Material:
    return Material(hsv(d(0.07, 0.1), d(0.3, 0.5), d(0.5, 0.8)), any_color(d), (9, 9, 9), sharpness=d(0.3, 1))


def screen(d: Dice) -> Material:
    return replace(printed(d) if d.chance(0.12) else black(d), dropout=d(0, 0.42), roughness=d(0.001, 0.008))


def glass(d: Dice) -> Material:
    """A window pane: absent, or a lumpy patchwork that shows the outdoors."""
    view = hsv(d(0.1, 0.65), d(0, 0.25), d.pick(d(0.7, 1), d(0.7, 1), d(0.08, 0.5)))
    dropout = d.pick(1.0, d(0.5, 0.8), d(0.3, 0.6), d(0.1, 0.5))
    return Material(view, shade(any_color(d), 1.2), (3, 3, 3), PRINT, d(1, 3), dropout, d(0.008, 0.035))


def tiles(d: Dice) -> Material:
    color, count = d.pick(white(d).color, hsv(d(0.05, 0.13), d(0.05, 0.4), d(0.35, 0.9)), any_color(d)), d(2, 8)
    return Material(color, shade(color, d(0.55, 0.9)), (count, count, count), TILES)


def stone(d: Dice) -> Material:
    color = d.pick(white(d).color, hsv(d(0.05, 0.13), d(0, 0.35), d(0.1, 0.8)))
    return Material(color, shade(color, d(0.55, 1.2)), (22, 22, 22), sharpness=2)


def wall_paint(d: Dice) -> Material:
    if d.chance(0.08):
        return d.pick(wood, tiles, fabric)(d)
    tinted = hsv(d(0, 1), d(0.1, 0.45), d(0.45, 0.9))
    return plain(tinted if d.chance(0.17) else hsv(d(0.07, 0.15), d(0, 0.25), d(0.7, 0.93)))


def carpet(d: Dice) -> Material:
    color, size = hsv(d.pick(0.08, 0.1, 0.12, 0.6, d(0, 1)), d(0.03, 0.35), d(0.22, 0.7)), d(3, 25)
    accent = any_color(d) if d.chance(0.15) else shade(color, d(0.75, 0.97))
    return Material(color, accent, (size, d.pick(size, size, 2), 1), sharpness=d(0.7, 3))
