"""Text in pictures: Pillow's own font, and tags that keep clear of each other."""

import unicodedata
from dataclasses import dataclass, field
from functools import cache

from PIL import ImageFont

from sceneseg.io.writing import printable

INK, FAINT_INK = (33, 37, 43), (108, 115, 125)


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def caption(text: str, size: int, width: float) -> str:
    """`text` on one line of at most `width` pixels."""
    text = whole = printable(text)[:300]
    while text and font(size).getlength(text if text == whole else f"{text}...") > width:
        text = text[:-1]
    return text if text == whole else f"{text}..."


def drawable(text: str) -> str:
    """`text` without accents, which the built-in font lacks."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.replace("ß", "ss")) if not unicodedata.combining(c))


@dataclass
class TagPlacer:
    """Places tags first come, first served."""

    taken: list[tuple[float, float, float, float]] = field(default_factory=list)

    def place(self, x: float, y: float, width: float, height: float) -> tuple[float, float, float, float] | None:
        """A free rectangle (left, top, right, bottom) on or next to the point; None if there is none."""
        for shift in (0, -0.6, 0.6, -1.2, 1.2):
            left, top = x - width / 2, y + (shift - 0.5) * height
            box = left, top, left + width, top + height
            if all(box[0] > r + 2 or box[2] < l - 2 or box[1] > b + 2 or box[3] < t - 2 for l, t, r, b in self.taken):  # noqa: E741
                self.taken.append(box)
                return box
        return None
