"""Colour words, for the dim and tinted colours of scans."""

import numpy as np
from scipy.special import expit

# The middle and half-width of each hue in degrees, and the usual range of lightness from 0 to 1.
_HUES = {
    "red": (355, 20, 0.1, 0.6),
    "orange": (27, 14, 0.4, 0.8),
    "yellow": (52, 16, 0.45, 1.1),
    "green": (120, 55, 0.08, 1.1),
    "blue": (220, 40, 0.08, 1.1),
    "purple": (280, 28, 0.08, 0.9),
    "pink": (335, 35, 0.5, 1.1),
}
_LIGHTNESS = {"black": (-1, 0.27), "gray": (0.25, 0.75), "white": (0.65, 2)}


def white_point(rgb: np.ndarray) -> np.ndarray:
    """[3]: the colour that white has in a scan with these colours [n, 3]. A strongly coloured room is not a tint."""
    lightness = rgb.mean(1)
    bright = rgb[lightness >= np.quantile(lightness, 0.85)].mean(0)
    level = np.clip(bright.mean() * 1.05, 170, 255)
    return level * (bright / max(bright.mean(), 1)).clip(0.88, 1.12)


def _within(values: np.ndarray, low: float, high: float, softness: float) -> np.ndarray:
    return expit((values - low) / softness) * expit((high - values) / softness)


def color_fit(rgb: np.ndarray, word: str) -> np.ndarray:
    """How well a colour word fits each colour [..., 3], from 0 to 1. White is (1, 1, 1)."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    lightness, chroma = (rgb.max(-1) + rgb.min(-1)) / 2, np.ptp(rgb, axis=-1)
    vivid = chroma / (rgb.max(-1) + 0.15)
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue))

    def near_hue(middle: float, width: float) -> np.ndarray:
        return expit((width - np.abs((hue - middle + 180) % 360 - 180)) / 5)

    if word in ("dark", "pale"):
        return expit((lightness - 0.42) / 0.07 * (1 if word == "pale" else -1))
    if word in _LIGHTNESS:
        return _within(lightness, *_LIGHTNESS[word], 0.06) * expit((0.28 - vivid) / 0.06)
    if word == "brown":
        return near_hue(25, 30) * _within(vivid, 0.12, 2, 0.04) * _within(lightness, 0.08, 0.62, 0.06)
    if word == "beige":
        return near_hue(38, 28) * _within(vivid, 0.08, 0.5, 0.04) * _within(lightness, 0.42, 2, 0.06)
    middle, width, darkest, lightest = _HUES[word]
    least = 0.4 if word in ("red", "orange", "yellow") else 0.15  # wood and lamplight have those hues too
    return near_hue(middle, width) * _within(vivid, least, 2, 0.05) * _within(lightness, darkest, lightest, 0.05)
