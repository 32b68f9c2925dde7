"""A labelled floor plan, as SVG or PNG: walls, each object's footprint and name, sizes, and a scale bar."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.core.palette import class_colors
from sceneseg.io.pictures.cloud import Cloud, Storey, picture_cloud, split_storeys
from sceneseg.io.pictures.lettering import FAINT_INK, INK, TagPlacer, caption, font
from sceneseg.io.pictures.sheet import Sheet

_MARGIN, _TITLE = 80, 70  # pixels
_FLOOR, _WALL = (243, 240, 232), (58, 64, 74)
_WALL_HEIGHT = 0.5  # metres of upright surface over one spot that make a wall


def write(result: Labels, path: Path) -> None:
    cloud, frame = picture_cloud(result)
    storeys = split_storeys(cloud, result.classes)
    outline = np.concatenate([storey.cloud.xyz[:, :2] for storey in storeys])
    low, high = outline.min(0), outline.max(0)
    longest = max(float((high - low).max()), 1e-3)
    scale = float(np.clip(110 * longest, 1100, 3600)) / longest
    size = np.maximum(np.ceil((high - low) * scale).astype(int), 1)
    sheet = Sheet(max(size[0], 500) + 2 * _MARGIN, (size[1] + _TITLE + 2 * _MARGIN) * len(storeys))
    palette = dict(zip(result.classes, map(tuple, class_colors(result).tolist()), strict=False))
    for number, (storey, objects) in enumerate(zip(storeys, _by_storey(result.objects, storeys, frame), strict=True)):
        top = number * sheet.height // len(storeys) + _TITLE + _MARGIN
        matrix = np.array([[scale, 0], [0, -scale], [_MARGIN - low[0] * scale, top + high[1] * scale]])
        title = "Floor plan" if len(storeys) == 1 else f"Storey {len(storeys) - number}"
        sheet.text((_MARGIN, top - _MARGIN - 20), title, 30, INK, "start")
        sheet.image(
            (_MARGIN, top), _structure(storey.cloud, result.classes, matrix[:2], matrix[2] - (_MARGIN, top), size)
        )
        _draw_objects(sheet, objects, palette, frame, matrix)
        _draw_measures(sheet, top, size, scale)
    sheet.save(path)


def _by_storey(objects: list[SceneObject], storeys: list[Storey], frame: Frame) -> list[list[SceneObject]]:
    groups: list[list[SceneObject]] = [[] for _ in storeys]
    for item in objects:
        height = frame.to_canonical(item.box.center)[2]
        groups[min(sum(height < storey.floor - 0.1 for storey in storeys), len(storeys) - 1)].append(item)
    return groups


def _structure(
    cloud: Cloud, classes: list[str], matrix: np.ndarray, shift: np.ndarray, size: np.ndarray
) -> Image.Image:
    """The scanned area in a light tone and the walls in a dark one."""
    spacing = float(np.median(cloud.radii))
    step = max(spacing * matrix[0, 0], 3.0)  # pixels to a cell
    shape = np.ceil(size / step).astype(int)
    cells = ((cloud.xyz[:, :2] @ matrix + shift) / step).astype(int).clip(0, shape - 1) @ [1, shape[0]]

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(cells, weights, shape.prod()).reshape(shape[::-1]).astype(np.float32)

    scanned = ndimage.binary_closing(np.pad(total(np.ones(len(cloud))) > 0, 4), np.ones((3, 3)), 3)
    scanned = ndimage.gaussian_filter(ndimage.binary_fill_holes(scanned)[4:-4, 4:-4].astype(np.float32), 1)
    is_wall = cloud.is_class(classes, "wall")
    is_wall = (is_wall if is_wall.any() else cloud.instance < 0) & (np.abs(cloud.normals[:, 2]) < 0.3)
    # A wall's area, per metre of its length, is its height.
    heights = ndimage.gaussian_filter(total(is_wall * cloud.radii**2), 0.8) * 2 / (step / matrix[0, 0])
    image = Image.new("RGB", tuple(size), "white")
    for level, color in ((scanned / 0.5, _FLOOR), (heights / _WALL_HEIGHT, _WALL)):
        smooth = Image.fromarray(level).resize(
            tuple(size), Image.Resampling.BICUBIC, (0, 0, size[0] / step, size[1] / step)
        )
        image.paste(color, mask=Image.fromarray((np.asarray(smooth) * 900 - 800).clip(0, 255).astype(np.uint8)))
    return image


def _draw_objects(sheet: Sheet, objects: list[SceneObject], palette: dict, frame: Frame, matrix: np.ndarray) -> None:
    """Large footprints first, so that small ones lie on top."""
    placer, tags = TagPlacer(), []
    for item in sorted(objects, key=lambda item: -item.box.size[0] * item.box.size[1]):
        centre = frame.to_canonical(item.box.center)[:2]
        halves = (item.box.axes[:2] @ frame.rotation.T)[:, :2] * item.box.size[:2, None] / 2
        corners = (centre + np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) @ halves) @ matrix[:2] + matrix[2]
        sheet.polygon(corners, palette.get(item.name, FAINT_INK), f"{item.name} {item.id}")
        tags.append((corners.mean(0), caption(item.name, 14, 160)))
    for (x, y), text in reversed(tags):  # a large object has room to move its name aside
        if box := placer.place(x, y, font(14).getlength(text) + 2, 16):
            sheet.text(((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), text, 14, INK)


def _draw_measures(sheet: Sheet, top: int, size: np.ndarray, scale: float) -> None:
    left, right, bottom = _MARGIN, _MARGIN + size[0], top + size[1]
    sheet.rule((left, top - 36), (right, top - 36), FAINT_INK)
    sheet.text(((left + right) / 2, top - 50), f"{size[0] / scale:.2f} m", 15, FAINT_INK)
    sheet.rule((left - 40, top), (left - 40, bottom), FAINT_INK)
    sheet.text((left - 40, (top + bottom) / 2), f"{size[1] / scale:.2f} m", 15, FAINT_INK)
    power = 10 ** np.floor(np.log10(400 / scale))
    metres = max(step * power for step in (1, 2, 5) if step * power * scale < 401)
    sheet.rule((left, bottom + 48), (left + metres * scale, bottom + 48), INK)
    sheet.text((left + metres * scale + 12, bottom + 48), f"{metres:g} m", 15, INK, "start")
