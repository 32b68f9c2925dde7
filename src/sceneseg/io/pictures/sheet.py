"""A drawing that can be saved as SVG or as PNG."""

import base64
import io
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sceneseg.io.pictures.lettering import drawable, font
from sceneseg.io.writing import printable

Point = tuple[float, float]
Color = tuple[int, int, int]
_OPACITY = 0.42


class Sheet:
    """Each stroke is made twice: as an SVG element, and in pixels at twice the size, to be smoothed by shrinking."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = int(width), int(height)
        self._zoom = 2 if width * height < 8_000_000 else 1
        self._pixels = Image.new("RGB", (self._zoom * self.width, self._zoom * self.height), "white")
        self._pen = ImageDraw.Draw(self._pixels, "RGBA")
        self._elements = ['<rect width="100%" height="100%" fill="white"/>']

    def _zoomed(self, points: object) -> list[float]:
        return (np.ravel(np.asarray(points)) * self._zoom).tolist()

    def image(self, corner: tuple[int, int], image: Image.Image) -> None:
        zoom, data = self._zoom, io.BytesIO()
        self._pixels.paste(
            image.resize((zoom * image.width, zoom * image.height)), (zoom * corner[0], zoom * corner[1])
        )
        image.save(data, "PNG")
        self._elements.append(
            f'<image x="{corner[0]}" y="{corner[1]}" width="{image.width}" height="{image.height}" '
            f'href="data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"/>'
        )

    def polygon(self, corners: np.ndarray, color: Color, title: str) -> None:
        self._pen.polygon(self._zoomed(corners), (*color, round(255 * _OPACITY)))
        self._pen.line(self._zoomed([*corners, *corners[:2]]), color, 2 * self._zoom, "curve")
        self._elements.append(
            f'<polygon points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in corners)}" fill="rgb{color}" '
            f'stroke="rgb{color}" fill-opacity="{_OPACITY}" stroke-width="2">'
            f"<title>{escape(printable(title))}</title></polygon>"
        )

    def rule(self, start: Point, end: Point, color: Color) -> None:
        """A horizontal or vertical line with a tick across each end."""
        tick = np.array([0, 6] if start[1] == end[1] else [6, 0])
        for a, b in ((start, end), (start - tick, start + tick), (end - tick, end + tick)):
            self._pen.line(self._zoomed([a, b]), color, self._zoom)
            self._elements.append(f'<path d="M{a[0]:.1f} {a[1]:.1f}L{b[0]:.1f} {b[1]:.1f}" stroke="rgb{color}"/>')

    def text(self, place: Point, text: str, size: int, color: Color, anchor: str = "middle") -> None:
        """Text with a white edge, centred on `place` or, with the anchor "start", beginning there."""
        (x, y), side = self._zoomed(place), "mm" if anchor == "middle" else "lm"
        edge = {"stroke_width": 2 * self._zoom, "stroke_fill": "white"}
        self._pen.text((x, y), drawable(text), color, font(size * self._zoom), side, **edge)  # type: ignore[arg-type]
        self._elements.append(
            f'<text x="{place[0]:.1f}" y="{place[1] + 0.35 * size:.1f}" font-size="{size}" text-anchor="{anchor}" '
            f'fill="rgb{color}" stroke="white" stroke-width="3" paint-order="stroke">{escape(printable(text))}</text>'
        )

    def save(self, path: Path) -> None:
        if path.suffix.lower() == ".png":
            self._pixels.reduce(self._zoom).save(path)
            return
        start = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {self.height}" width="{self.width}" '
            f'height="{self.height}" font-family="Helvetica, Arial, sans-serif" stroke-linejoin="round">'
        )
        path.write_text("\n".join([start, *self._elements, "</svg>\n"]), "utf-8")
