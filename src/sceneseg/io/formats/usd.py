"""USDZ and USD: every visible mesh, cube and cloud of the stage, with its preview material or display colours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from sceneseg.core.errors import require
from sceneseg.core.scan import Scan
from sceneseg.io.archive import on_disk, open_archive
from sceneseg.io.checks import check_count, library, truncated
from sceneseg.io.columns import join_scans, named_unit
from sceneseg.io.mesh import (
    Paint,
    checked_faces,
    flat_texture,
    join_textures,
    load_image,
    missing_note,
    to_srgb,
    triangulate,
    with_texture,
)

_UNSEEN = ("guide", "proxy")  # purposes
_CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))
_CUBE_FACES = np.array([0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3])


def read(path: Path) -> Scan:
    # Older files bind materials without declaring that they do. USD would warn of it for each mesh.
    os.environ.setdefault("USD_SHADE_MATERIAL_BINDING_API_CHECK", "allowMissingAPI")
    require("pxr", "usd")
    from pxr import Usd, UsdGeom

    with library("a USD file"), _usd_errors():
        images = _Images(path)
        stage = Usd.Stage.Open(str(on_disk(path)))
        parts, paints, count = [], [], 0
        for prim, pose in _shapes(stage.GetPseudoRoot(), np.eye(4)):
            shape, paint = _read_shape(prim, images)
            check_count(count := count + len(shape))
            parts += [replace(shape, points=shape.points @ pose[:3, :3] + pose[3, :3])] if len(shape) else []
            paints += paint
        scan = join_scans(parts)
        if paints:
            scan = with_texture(scan, join_textures(paints))
        metres = UsdGeom.GetStageMetersPerUnit(stage) if UsdGeom.StageHasAuthoredMetersPerUnit(stage) else None
        up = str(UsdGeom.GetStageUpAxis(stage)).lower()
    notes = tuple(missing_note(name) for name, image in images.loaded.items() if image is None)
    return replace(scan, up=up, units=named_unit(metres), notes=notes)


@contextmanager
def _usd_errors() -> Iterator[None]:
    """USD's own messages name places in its source, and may not be valid text."""
    from pxr import Tf

    try:
        yield
    except Tf.ErrorException:
        raise truncated("USD cannot read it") from None


def _time() -> Any:
    from pxr import Usd

    return Usd.TimeCode.EarliestTime()


def _shapes(prim: Any, parent: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """The shapes at and below `prim`, each with its pose [4, 4], which multiplies row vectors from the right."""
    from pxr import Usd, UsdGeom

    pose = parent
    drawn = UsdGeom.Imageable(prim)
    if drawn and (drawn.GetVisibilityAttr().Get(_time()) == "invisible" or drawn.GetPurposeAttr().Get() in _UNSEEN):
        return
    if placed := UsdGeom.Xformable(prim):
        pose = np.array(placed.GetLocalTransformation(_time())) @ (np.eye(4) if placed.GetResetXformStack() else parent)
    if instancer := UsdGeom.PointInstancer(prim):
        prototypes = [prim.GetStage().GetPrimAtPath(path) for path in instancer.GetPrototypesRel().GetTargets()]
        poses = instancer.ComputeInstanceTransformsAtTime(
            _time(), _time(), instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        for index, own in zip(instancer.GetProtoIndicesAttr().Get(_time()) or (), poses, strict=True):
            yield from _shapes(prototypes[index], np.array(own) @ pose)
        return
    if prim.GetTypeName() in ("Mesh", "Points", "Cube"):
        yield prim, pose
    for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies()):
        yield from _shapes(child, pose)


def _array(prim: Any, name: str) -> np.ndarray:
    attribute = prim.GetAttribute(name)
    values = attribute.Get(_time()) if attribute else None
    return np.array([] if values is None else values)


def _primvar(prim: Any, name: str) -> tuple[np.ndarray, str] | None:
    """Its values, and what each belongs to: the "constant" whole, a "uniform" polygon, a vertex or a corner."""
    from pxr import UsdGeom

    primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
    values = primvar.ComputeFlattened(_time()) if primvar else None
    return (np.array(values, ndmin=2), primvar.GetInterpolation()) if values else None


def _color_primvar(prim: Any) -> tuple[np.ndarray, str] | None:
    """The one that its material reads its colour from, else its display colour."""
    reader = _source(_surface_shader(prim), "diffuseColor")[0]
    name = _source(reader, "varname")[1]
    return (_primvar(prim, name) if name else None) or _primvar(prim, "displayColor")


def _read_shape(prim: Any, images: "_Images") -> tuple[Scan, list[Paint]]:
    if prim.GetTypeName() == "Cube":
        points, counts, vertices = _CUBE * _array(prim, "size"), np.full(6, 4), _CUBE_FACES
    else:
        points = _array(prim, "points").reshape(-1, 3).astype(np.float64)
        counts, vertices = (_array(prim, name).astype(int) for name in ("faceVertexCounts", "faceVertexIndices"))
    corners, polygon = triangulate(points, counts, vertices)
    faces = checked_faces(vertices[corners], len(points))
    places = {"constant": 0 * corners, "uniform": polygon[:, None].repeat(3, 1), "faceVarying": corners}
    colors, face_colors = None, None
    if shown := _color_primvar(prim):
        values, kind = to_srgb(shown[0][:, :3]), shown[1]
        if kind in ("uniform", "faceVarying") and faces is not None:
            face_colors = values[places[kind]].mean(1).round().astype(np.uint8)
        else:
            colors = np.array(np.broadcast_to(values, points.shape))
    if faces is None:
        return Scan(points, colors), []
    paints: list[Paint] = []
    runs = []
    for surface, chosen in _material_runs(prim, polygon, len(counts)):
        name, channel, placing, plain = _diffuse(surface)
        image, uv = images[name] if name else None, _primvar(prim, channel)
        if image is not None and uv:
            paints.append((image, (uv[0] @ placing[:2] + placing[2])[places.get(uv[1], faces)[chosen]]))
        elif face_colors is not None:
            flat = flat_texture(face_colors[chosen])
            paints.append((flat.images[0], flat.uv))
        else:
            paints.append((plain if colors is None else None, np.zeros((len(chosen), 3, 2))))
        runs.append(faces[chosen])
    return Scan(points, colors, np.concatenate(runs)), paints


def _material_runs(prim: Any, polygon: np.ndarray, polygons: int) -> Iterator[tuple[Any, np.ndarray]]:
    """The surface shader of each material of a mesh, with the numbers of its triangles."""
    from pxr import UsdShade

    subsets = [subset.GetPrim() for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()]
    owner = np.zeros(polygons, int)
    for number, subset in enumerate(subsets, 1):
        owner[_array(subset, "indices").astype(int)] = number
    for number, bound in enumerate([prim, *subsets]):
        if len(chosen := np.flatnonzero(owner[polygon] == number)):
            yield _surface_shader(bound), chosen


def _surface_shader(prim: Any) -> Any:
    from pxr import UsdShade

    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
    return material.ComputeSurfaceSource()[0] if material else None


def _source(shader: Any, name: str) -> tuple[Any, Any]:
    """The shader that feeds an input, or else its value."""
    from pxr import UsdShade

    given = shader.GetInput(name) if shader else None
    for attribute in given.GetValueProducingAttributes() if given else ():
        if UsdShade.Output.IsOutput(attribute):
            return UsdShade.Shader(attribute.GetPrim()), None
        return None, attribute.Get()
    return None, None


def _diffuse(surface: Any) -> tuple[str, str, np.ndarray, np.ndarray | None]:
    """A surface shader's image file, the primvar and the `_placing` of that, and its plain colour (uint8 [1, 1, 3])."""
    texture, color = _source(surface, "diffuseColor")
    texture = texture or (_source(surface, "emissiveColor")[0] if color is None or not any(color) else None)
    file, reader = _source(texture, "file")[1], _source(texture, "st")[0]
    channel = _source(_source(reader, "in")[0] or reader, "varname")[1]
    plain = None if color is None else to_srgb(np.array(color))[None, None]
    return (file.resolvedPath or file.path) if file else "", str(channel or "st"), _placing(reader), plain


def _placing(shader: Any) -> np.ndarray:
    """[3, 2], for rows (u, v, 1): the scale, then the turn, then the shift of a `UsdTransform2d`, if it is one."""
    scale, degrees, shift = (_source(shader, name)[1] for name in ("scale", "rotation", "translation"))
    cos, sin = np.cos(np.radians(degrees or 0)), np.sin(np.radians(degrees or 0))
    return np.vstack(
        [np.diag((1, 1) if scale is None else scale) @ [[cos, sin], [-sin, cos]], (0, 0) if shift is None else shift]
    )


class _Images:
    """Textures by asset path, from the package or else from the file's folder. Each is decoded once."""

    def __init__(self, path: Path) -> None:
        self.owner = open_archive(path) / path.name if path.suffix.lower() == ".usdz" else path
        self.loaded: dict[str, np.ndarray | None] = {}

    def __getitem__(self, asset: str) -> np.ndarray | None:
        name = asset.rpartition("[")[2].rstrip("]") if asset.endswith("]") else asset  # room.usdz[0/wall.jpg]
        if name not in self.loaded:
            self.loaded[name] = load_image(self.owner, name)
        return self.loaded[name]
