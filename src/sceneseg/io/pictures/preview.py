"""preview.png: the scan and its labels side by side, cut open like a doll's house, over a legend."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sceneseg.core.labels import Labels, group_rows
from sceneseg.core.palette import class_colors
from sceneseg.geometry.detail import MeshDetail
from sceneseg.geometry.render import Detail
from sceneseg.geometry.rows import valid_rows
from sceneseg.io.pictures.cloud import Cloud, Storey, picture_cloud, split_storeys
from sceneseg.io.pictures.lettering import FAINT_INK, INK, TagPlacer, caption, drawable, font
from sceneseg.io.pictures.overview import Layers, draw_overview, view_axes

_PANEL, _TALLEST, _MARGIN, _HEADER = 900, 820, 40, 104  # pixels
_PAPER = (250, 250, 248)
_ELEVATION = np.radians(48)
_AZIMUTHS = np.radians([-65, -115, 65, 115])  # a little to either side of each long wall
_MAX_STOREYS, _MAX_TAGS = 4, 22
_LEGEND_COLUMNS, _LEGEND_ROWS, _LEGEND_LINE = 8, 8, 32
_STUB = 0.25  # metres of a near wall that are left standing


def write(result: Labels, path: Path) -> None:
    draw_preview(result).save(path, compress_level=3)


def draw_preview(result: Labels) -> Image.Image:
    cloud, frame = picture_cloud(result)
    scan = result.scan
    detail = MeshDetail(scan, frame, valid_rows(scan.points, scan.faces)) if scan.texture else None
    palette, storeys = class_colors(result), split_storeys(cloud, result.classes)
    rows = [_draw_storey(storey, detail, result, palette) for storey in storeys[-_MAX_STOREYS:]]
    legend = _draw_legend(result, cloud, palette)
    page = Image.new("RGB", (2 * _PANEL + 3 * _MARGIN, _HEADER + sum(p.height for p in [*rows, legend]) + 24), _PAPER)
    _draw_header(page, result, len(storeys))
    top = _HEADER
    for part in [*rows, legend]:
        page.paste(part, (_MARGIN, top))
        top += part.height
    return page


def _draw_header(page: Image.Image, result: Labels, storeys: int) -> None:
    count, width = len(result.objects), page.width - 2 * _MARGIN
    facts = [f"{len(result.scan):,} points", result.frame.assumed]
    if storeys > 1:
        facts.insert(1, f"{storeys} storeys" + (f", the lowest {_MAX_STOREYS} shown" if storeys > _MAX_STOREYS else ""))
    pen = ImageDraw.Draw(page)
    pen.text((_MARGIN, 26), f"{count:,} object{'' if count == 1 else 's'}", INK, font(32))
    pen.text((_MARGIN, 68), caption(drawable("   |   ".join(filter(None, facts))), 17, width), FAINT_INK, font(17))


def _draw_storey(storey: Storey, detail: Detail | None, result: Labels, palette: np.ndarray) -> Image.Image:
    azimuth, cloud = _cut_open(storey)
    axes = view_axes(azimuth, _ELEVATION)
    flat = cloud.xyz @ axes[:2].T
    low, high = flat.min(0) - cloud.radii.max(), flat.max(0) + cloud.radii.max()
    scale = float((np.array([_PANEL - 8, _TALLEST - 8]) / (high - low)).min())
    size = _PANEL, int((high - low)[1] * scale) + 24
    layers = draw_overview(cloud, detail, axes, (low + high) / 2, scale, size)
    instance = np.where(layers.disc >= 0, cloud.instance[layers.disc], -1)
    # A trace of the true colours' pattern keeps things recognisable under their labels.
    tint = palette[cloud.semantic[layers.disc]] * (0.88 + layers.rgb @ np.ones(3, np.float32) / 4500)[..., None]
    labelled = _shaded(tint, layers.light * _outlines(instance), layers)
    _draw_tags(labelled, instance, result)
    row = Image.new("RGB", (2 * _PANEL + _MARGIN, size[1]), _PAPER)
    row.paste(_shaded(_exposed(layers), 0.3 + 0.75 * layers.light, layers))
    row.paste(labelled, (_PANEL + _MARGIN, 0))
    return row


def _cut_open(storey: Storey) -> tuple[float, Cloud]:
    """The direction from which least is cut away or seen from behind, and what is left to see from there."""
    from scipy import ndimage

    cloud = storey.cloud
    step = max(0.08, float(np.ptp(cloud.xyz[:, :2], axis=0).max()) / 400)
    cells = ((cloud.xyz[:, :2] - cloud.xyz[:, :2].min(0)) / step).astype(np.int32) + 12
    covered = np.zeros(cells.max(0) + 13, bool)
    covered[tuple(cells.T)] = True
    indoors = ndimage.binary_fill_holes(ndimage.binary_closing(covered, np.ones((3, 3)), 4))
    above, objects = cloud.xyz[:, 2] - storey.floor, np.unique(cloud.instance, return_inverse=True)[1]
    sizes, options = np.bincount(objects), []
    for azimuth in _AZIMUTHS:
        # A near wall has the outdoors just in front of it.
        ahead = np.round(np.sign([np.cos(azimuth), np.sin(azimuth)]) * max(0.4 / step, 2)).astype(int)
        open_ahead = ~np.roll(indoors, -ahead[0], 0) | ~np.roll(indoors, -ahead[1], 1)
        near = open_ahead[tuple(cells.T)]
        # Things that hang on it go with it; things that stand by it stay whole.
        hung = np.bincount(objects, near & (above > 0.9)) > 0.45 * sizes
        cut = near & (above > _STUB) & (cloud.instance < 0) | hung[objects] & (cloud.instance >= 0) & (above > _STUB)
        from_behind = (np.bincount(objects, near) > 0.3 * sizes)[objects] & (cloud.instance >= 0)
        options.append((cut.sum() + 4 * from_behind.sum(), azimuth, cut))
    _, azimuth, cut = min(options, key=lambda option: option[0])
    is_room = np.ptp(cloud.xyz[:, :2], axis=0).min() > 1.2 and cut.mean() < 0.6
    return azimuth, cloud.where(~cut) if is_room else cloud


def _exposed(layers: Layers) -> np.ndarray:
    """The true colours, lifted if the scan is dark."""
    seen = layers.rgb[::4, ::4][layers.disc[::4, ::4] >= 0]
    middle = np.clip(seen.mean() / 255 if len(seen) else 1, 0.1, 0.52)
    return 255 * (layers.rgb / 255) ** np.float32(np.log(0.52) / np.log(middle))


def _outlines(instance: np.ndarray) -> np.ndarray:
    """float32 [H, W]: darker along the borders of objects, so that neighbours of one class stand apart."""
    border = (instance != np.roll(instance, 1, 0)) | (instance != np.roll(instance, 1, 1))
    return np.where(border, np.float32(0.72), np.float32(1))


def _shaded(rgb: np.ndarray, light: np.ndarray, layers: Layers) -> Image.Image:
    pixels = np.minimum(rgb * light[..., None], 255).astype(np.uint8)
    pixels[layers.disc < 0] = _PAPER
    sharp = Image.fromarray(pixels)
    return Image.blend(sharp, sharp.filter(ImageFilter.SMOOTH), 0.7)


def _draw_tags(panel: Image.Image, instance: np.ndarray, result: Labels) -> None:
    """Name the objects that fill most of the picture."""
    pen, placer = ImageDraw.Draw(panel, "RGBA"), TagPlacer()
    names, pixels = {item.id: item.name for item in result.objects}, group_rows(instance.ravel())
    for number in sorted(pixels, key=lambda number: -len(pixels[number])):
        if len(pixels[number]) < 900 or len(placer.taken) == _MAX_TAGS:
            break
        y, x = np.divmod(pixels[number], panel.width)
        middle = ((x - x.mean()) ** 2 + (y - y.mean()) ** 2).argmin()
        text = caption(drawable(names.get(number, "object")), 14, 150)
        width = font(14).getlength(text) + 14
        if 21 * width > len(pixels[number]):  # the tag would hide it
            continue
        if box := placer.place(float(np.clip(x[middle], width / 2, panel.width - width / 2)), y[middle], width, 21):
            pen.rounded_rectangle(box, 6, (255, 255, 255, 225))
            pen.text(((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), text, INK, font(14), "mm")


def _draw_legend(result: Labels, cloud: Cloud, palette: np.ndarray) -> Image.Image:
    """The classes that occur, largest first, each with its number of objects."""
    areas = np.bincount(cloud.semantic + 1, cloud.radii**2, len(palette))
    counts = Counter(int(result.semantic[item.indices[0]]) for item in result.objects if len(item.indices))
    shown = [index for index in np.argsort(-areas[1:], kind="stable").tolist() if areas[index + 1] or counts[index]]
    entries = [(result.classes[index], counts[index], tuple(palette[index])) for index in shown]
    if len(entries) >= (room := _LEGEND_COLUMNS * _LEGEND_ROWS):
        entries[room - 2 :] = [(f"and {len(entries) - room + 2} more", 0, _PAPER)]
    if areas[0]:
        entries.append(("no label", 0, tuple(palette[-1])))
    width = 2 * _PANEL + _MARGIN
    legend = Image.new("RGB", (width, 24 + -(-len(entries) // _LEGEND_COLUMNS) * _LEGEND_LINE), _PAPER)
    pen = ImageDraw.Draw(legend)
    pen.line((0, 6, width, 6), (224, 225, 226))
    for place, (name, count, color) in enumerate(entries):
        x, y = place % _LEGEND_COLUMNS * width // _LEGEND_COLUMNS, 38 + place // _LEGEND_COLUMNS * _LEGEND_LINE
        pen.rounded_rectangle((x, y - 10, x + 20, y + 10), 5, color)
        text = caption(drawable(name), 18, width // _LEGEND_COLUMNS - 72)
        pen.text((x + 30, y + 6), text, INK, font(18), "ls")
        pen.text((x + 38 + font(18).getlength(text), y + 6), str(count or ""), FAINT_INK, font(16), "ls")
    return legend
