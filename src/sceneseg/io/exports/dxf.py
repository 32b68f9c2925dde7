"""A layered DXF drawing that lies on the scan: in its coordinates and units, each storey at its floor."""

import io
import re
from pathlib import Path

import ezdxf
import numpy as np
import shapely
from ezdxf.enums import TextEntityAlignment
from ezdxf.layouts import Modelspace
from ezdxf.math import Matrix44

from sceneseg.core.frame import Frame
from sceneseg.core.labels import Labels
from sceneseg.io.exports.drawing import Drawing, draw_storeys, polygons_of, rings_of
from sceneseg.io.writing import printable
from sceneseg.structure import structure_of

# Each layer's name, and its number among AutoCAD's colours.
LAYERS = {
    **{"WALLS": 7, "WALLS-INFERRED": 9, "DOORS": 30, "WINDOWS": 140, "PASSAGES": 210, "ROOMS": 3, "ROOM-NAMES": 7},
    **{"FURNITURE": 8, "FURNITURE-NAMES": 8, "DIMENSIONS": 1},
}
_UNITS = {0.0254: 1, 0.3048: 2, 0.001: 4, 0.01: 5, 1.0: 6, 1200 / 3937: 21}  # metres, and their $INSUNITS
_TEXT = 0.12  # metres


def write(labels: Labels, path: Path) -> None:
    drawings, frame = draw_storeys(labels), structure_of(labels).frame
    was_fixed, ezdxf.options.write_fixed_meta_data_for_testing = ezdxf.options.write_fixed_meta_data_for_testing, True
    try:  # without dates and random ids, so that the same result gives the same file
        units = next((code for metres, code in _UNITS.items() if abs(frame.scale / metres - 1) < 1e-7), 0)
        document, text = ezdxf.new("R2013", units=units), io.StringIO()
        document.header.custom_vars.append("metres_per_unit", repr(float(frame.scale)))
        document.header.custom_vars.append("scale_estimated", str(frame.estimated).lower())
        size = _TEXT / frame.scale
        style = {"dimtxt": size, "dimtsz": size / 2, "dimexo": size / 2, "dimexe": size / 2, "dimgap": size / 3}
        document.dimstyles.add("METRES", dxfattribs=style | {"dimlfac": frame.scale, "dimdec": 2, "dimtad": 1})
        document.dimstyles.get("METRES").set_text_format(dec=2, sep=".", trailing_zeros=True)
        for drawing in drawings:
            suffix = f"-STOREY{drawing.storey.id}" if len(drawings) > 1 else ""
            for name, color in LAYERS.items():
                document.layers.add(name + suffix, color=color)
            _Storey(document.modelspace(), frame, drawing, suffix).draw()
        corners = np.concatenate([room.outline for drawing in drawings for room, _ in drawing.rooms])
        document.set_modelspace_vport(1.5 * np.ptp(corners, axis=0).max(), (corners.min(0) + corners.max(0))[:2] / 2)
        document.classes.add_required_classes(document.dxfversion)
        document.classes.classes = dict(sorted(document.classes.classes.items()))  # they come from a set
        document.write(text)
    finally:
        ezdxf.options.write_fixed_meta_data_for_testing = was_fixed
    path.write_bytes(document.encode(text.getvalue()))


def as_text(text: str) -> str:
    """`text` such that CAD programs read no control code, field or escape in it."""
    text = printable(text)[:200].replace("\\", "\\U+005C").replace("^", "^ ")
    return re.sub("%(?=[%<])|(?<=%)%", "%%%", text)


class _Storey:
    """Each entity is drawn flat, in the file's units, and then moved onto the storey's floor."""

    def __init__(self, space: Modelspace, frame: Frame, drawing: Drawing, suffix: str) -> None:
        self.space, self.drawing, self.suffix, self.units = space, drawing, suffix, 1 / frame.scale
        self.onto_floor = Matrix44.ucs(
            *map(ezdxf.math.Vec3, (*frame.rotation, frame.to_file(np.array([0, 0, drawing.storey.level]))))
        )

    def on(self, layer: str) -> dict[str, str]:
        return {"layer": layer + self.suffix}

    def polyline(self, points: np.ndarray, layer: str, close: bool = True, bulge: float = 0.0) -> None:
        rows = [(x, y, bulge) for x, y in points * self.units]
        self.space.add_lwpolyline(rows, "xyb", close=close, dxfattribs=self.on(layer)).transform(self.onto_floor)

    def text(self, place: np.ndarray, text: str, height: float, layer: str) -> None:
        entity = self.space.add_text(as_text(text), height=height * self.units, dxfattribs=self.on(layer))
        entity.set_placement(place * self.units, align=TextEntityAlignment.MIDDLE_CENTER).transform(self.onto_floor)

    def dimension(self, start: np.ndarray, end: np.ndarray, distance: float) -> None:
        """Its line lies `distance` metres to the left of the way from `start` to `end`."""
        if (end - start) @ (1, 0.01) < 0:  # so that its text is not upside down
            start, end, distance = end, start, -distance
        ends, attributes = (start * self.units, end * self.units), self.on("DIMENSIONS")
        style = self.space.add_aligned_dim(*ends, distance * self.units, dimstyle="METRES", dxfattribs=attributes)
        style.render()
        style.dimension.transform(self.onto_floor)

    def draw(self) -> None:
        for inferred, layer in ((False, "WALLS"), (True, "WALLS-INFERRED")):
            for polygon in polygons_of(self.drawing.wall_mass(inferred)):
                hatch = self.space.add_hatch(color=256, dxfattribs=self.on(layer))  # 256 is the layer's colour
                for number, ring in enumerate(rings_of(polygon)):
                    self.polyline(ring, layer)
                    hatch.paths.add_polyline_path(ring * self.units, flags=int(number == 0))
                hatch.transform(self.onto_floor)
        self.draw_openings()
        self.draw_rooms()
        for item, corners in self.drawing.furniture:
            self.polyline(corners, "FURNITURE")
            self.text(corners.mean(0), item.name, 0.6 * _TEXT, "FURNITURE-NAMES")
        (left, bottom), (right, top) = self.drawing.bounds
        self.dimension(np.array([left, bottom]), np.array([right, bottom]), -1)
        self.dimension(np.array([left, bottom]), np.array([left, top]), 1)

    def draw_openings(self) -> None:
        for shape in self.drawing.openings:
            layer = f"{shape.opening.kind.upper()}S"
            self.polyline(shape.rectangle(shape.wall.thickness), layer)
            if shape.opening.kind == "window":
                self.polyline(shape.rectangle(0)[:2], layer, close=False)
            for hinge, shut, opened in shape.leaves:
                anticlockwise = np.sign(np.linalg.det([shut - hinge, opened - hinge]))
                self.polyline(np.array([hinge, opened]), layer, close=False)
                self.polyline(np.array([shut, opened]), layer, close=False, bulge=anticlockwise * np.tan(np.pi / 8))

    def draw_rooms(self) -> None:
        for room, polygon in self.drawing.rooms:
            for ring in rings_of(polygon):
                self.polyline(ring, "ROOMS")
            middle = np.array(shapely.maximum_inscribed_circle(polygon, 0.05).coords[0])
            self.text(middle + np.array([0, _TEXT]), room.name, 1.3 * _TEXT, "ROOM-NAMES")
            self.text(middle - np.array([0, _TEXT]), f"{room.area:.1f} m\u00b2", _TEXT, "ROOM-NAMES")
            corners = rings_of(polygon)[0]
            for start, end in zip(corners, np.roll(corners, -1, 0), strict=True):
                if np.hypot(*(end - start)) > 0.9:
                    self.dimension(start, end, 0.25)
