"""A vector drawing in millimetres, with y up, that can be saved as SVG or as PNG."""

import re
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw
from shapely.ops import substring

from sceneseg.io.pictures.lettering import drawable, font
from sceneseg.io.writing import printable

_DPI = 200
_MAX_PIXELS = 16_000_000
_DASH, _SPACE = 1.2, 0.8  # millimetres
_WIDER = 1.08  # the fonts that show an SVG are up to this much wider than the one that measures its text


@dataclass(frozen=True, eq=False)
class _Stroke:
    rings: list[np.ndarray]  # each [k, 2]; after the first of a filled shape, its holes
    closed: bool
    fill: str | None
    color: str | None
    width: float
    dashed: bool
    kind: str
    title: str


@dataclass(frozen=True, eq=False)
class _Text:
    place: np.ndarray  # [2], its middle
    text: str
    size: float
    color: str
    upright: bool  # whether it reads from the bottom up
    bold: bool


def text_width(text: str, size: float) -> float:
    return _WIDER * font(100).getlength(drawable(text).replace("\u00d7", "x")) * size / 100


@dataclass
class Paper:
    width: float
    height: float
    strokes: list[_Stroke] = field(default_factory=list)
    texts: list[_Text] = field(default_factory=list)

    def shape(
        self, rings: list[np.ndarray], fill: str | None, color: str | None = None, kind: str = "", title: str = ""
    ) -> None:
        """`kind` becomes its class in an SVG, and `title` its tooltip."""
        self.strokes.append(_Stroke(rings, True, fill, color, 0.16, False, kind, title))

    def line(self, points: object, color: str, width: float = 0.16, dashed: bool = False, kind: str = "") -> None:
        self.strokes.append(_Stroke([np.array(points, float)], False, None, color, width, dashed, kind, ""))

    def text(
        self, place: object, text: str, size: float, color: str, upright: bool = False, bold: bool = False
    ) -> None:
        self.texts.append(_Text(np.array(place, float), printable(text), size, color, upright, bold))

    def save(self, path: Path) -> None:
        if path.suffix.lower() == ".png":
            dpi = min(_DPI, 25.4 * np.sqrt(_MAX_PIXELS / (self.width * self.height)))
            self._image(2 * dpi / 25.4).reduce(2).save(path, dpi=(dpi, dpi), compress_level=3)
            return
        start = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width:.0f}mm" height="{self.height:.0f}mm" '
            f'viewBox="0 0 {self.width:.0f} {self.height:.0f}" font-family="Helvetica, Arial, sans-serif" '
            'text-anchor="middle" stroke-linejoin="round" fill-rule="evenodd">'
        )
        elements = ['<rect width="100%" height="100%" fill="white"/>', *map(self._svg_stroke, self.strokes)]
        path.write_text("\n".join([start, *elements, *map(self._svg_text, self.texts), "</svg>\n"]), "utf-8")

    def _svg_stroke(self, stroke: _Stroke) -> str:
        rings = ("M" + " ".join(f"{x:.2f},{self.height - y:.2f}" for x, y in ring) for ring in stroke.rings)
        attributes = f'd="{"".join(ring + "Z" * stroke.closed for ring in rings)}" fill="{stroke.fill or "none"}"'
        attributes += f' stroke="{stroke.color}" stroke-width="{stroke.width}"' if stroke.color else ""
        attributes += f' stroke-dasharray="{_DASH} {_SPACE}"' if stroke.dashed else ""
        attributes += f' class="{stroke.kind}"' if stroke.kind else ""
        title = f"<title>{escape(printable(stroke.title))}</title>" if stroke.title else ""
        return f"<path {attributes}>{title}</path>"

    def _svg_text(self, text: _Text) -> str:
        x, y = text.place[0], self.height - text.place[1]
        attributes = f'x="{x:.2f}" y="{y + 0.35 * text.size:.2f}" font-size="{text.size:g}" fill="{text.color}"'
        attributes += f' transform="rotate(-90 {x:.2f} {y:.2f})"' if text.upright else ""
        attributes += ' font-weight="bold"' if text.bold else ""
        return f"<text {attributes}>{escape(text.text)}</text>"

    def _image(self, zoom: float) -> Image.Image:
        """`zoom` is in pixels for each millimetre."""
        image = Image.new("RGB", (round(self.width * zoom), round(self.height * zoom)), "white")
        pen = ImageDraw.Draw(image)
        for stroke in self.strokes:
            rings = [(ring * (1, -1) + (0, self.height)) * zoom for ring in stroke.rings]
            if stroke.fill:
                _fill(image, rings, stroke.fill)
            for ring in rings if stroke.color else ():
                path = np.vstack([ring, ring[:1]]) if stroke.closed else ring
                for part in _dashes(path, zoom) if stroke.dashed else [path]:
                    pen.line(part.ravel().tolist(), stroke.color, max(1, round(stroke.width * zoom)), "curve")
        for text in self.texts:
            mask = _lettering(text.text, round(text.size * zoom), text.bold).rotate(90 * text.upright, expand=True)
            x, y = (text.place * (1, -1) + (0, self.height)) * zoom - np.array(mask.size) / 2
            image.paste(text.color, (round(x), round(y)), mask)
        return image


def _fill(image: Image.Image, rings: list[np.ndarray], color: str) -> None:
    corner = np.floor(rings[0].min(0))
    mask = Image.new("1", tuple((rings[0].max(0) - corner + 2).astype(int).tolist()))
    for number, ring in enumerate(rings):
        ImageDraw.Draw(mask).polygon((ring - corner).ravel().tolist(), number == 0)
    image.paste(color, (int(corner[0]), int(corner[1])), mask)


def _dashes(path: np.ndarray, zoom: float) -> list[np.ndarray]:
    line = shapely.LineString(path)
    starts = np.arange(0, line.length, (_DASH + _SPACE) * zoom)
    return [np.array(substring(line, start, start + _DASH * zoom).coords) for start in starts]


def _lettering(text: str, size: int, bold: bool) -> Image.Image:
    """The mask of a line of text. The built-in font has no signs for "times" and "squared", so they are made up."""
    parts = [
        ("2", font(round(0.62 * size)), 0.78) if part == "\u00b2" else (drawable(part), font(size), 1.08)
        for part in re.split("(\u00b2)", text.replace("\u00d7", "x"))
    ]
    mask = Image.new("L", (int(sum(face.getlength(part) for part, face, _ in parts)) + 4, round(1.45 * size)))
    x = 2.0
    for part, face, baseline in parts:
        ImageDraw.Draw(mask).text((x, baseline * size), part, 255, face, "ls", stroke_width=bold * size / 45)
        x += face.getlength(part)
    return mask
