import itertools
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import shapely
from box_rooms import IDENTITY
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from two_rooms import AREAS, CLASSES, THICKNESS, two_rooms

from sceneseg.core.frame import Frame
from sceneseg.io.exports.paper import text_width

NAME = "<b>%%d&\\P^J'é"
NAMED = [NAME if name == "bed" else name for name in CLASSES]
# Millimetres, y up, turned, and far from the origin.
SURVEY = Frame(np.array([5e8, 1e5, 5.4e9]), Rotation.from_euler("xz", (90, 30), degrees=True).as_matrix(), 0.001)


def svg_shapes(plan, kind):
    paths = (path.get("d") for path in plan.iterfind(f".//{{*}}path[@class='{kind}']"))
    return [shapely.Polygon([pair.split(",") for pair in d[1:].split("Z")[0].split()]) for d in paths]


def test_the_plan_is_to_scale_and_its_texts_stay_apart(tmp_path):
    result = two_rooms(replace(IDENTITY, estimated=True), NAMED)
    plan = ElementTree.parse(result.export(tmp_path / "plan.svg")).getroot()
    assert [plan.get("width"), plan.get("height")] == [f"{side}mm" for side in plan.get("viewBox").split()[2:]]
    texts = {text.text: text for text in plan.iterfind(".//{*}text")}
    assert {"Kitchen", "7.5 m²", "table", NAME, "6.64 m"} <= texts.keys() and "cup" not in texts
    assert any(text.startswith("Scale 1:25") and "estimate" in text for text in texts)
    areas = [room.area * 0.025**2 for room in svg_shapes(plan, "room")]
    assert areas == pytest.approx(list(AREAS.values()), rel=0.01)
    assert (len(svg_shapes(plan, "door")), len(svg_shapes(plan, "window"))) == (2, 1)
    boxes = []
    for text in plan.iterfind(".//{*}text"):
        x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
        half = np.array([text_width(text.text, size), size])[:: -1 if text.get("transform") else 1] / 2
        middle = np.array([x, y - 0.35 * size])
        boxes.append(shapely.box(*(middle - half), *(middle + half)))
    assert not any(a.intersects(b) for a, b in itertools.combinations(boxes, 2))

    image = Image.open(result.export(tmp_path / "plan.png"))
    zoom = image.info["dpi"][0] / 25.4
    assert image.width / zoom == pytest.approx(float(plan.get("viewBox").split()[2]), abs=0.5)
    walls, doors = (shapely.union_all(svg_shapes(plan, kind)) for kind in ("wall", "door"))
    for shape, is_dark in ((walls.buffer(-1), True), (doors, False)):
        assert (max(image.getpixel(tuple(np.array(shape.point_on_surface().coords[0]) * zoom))) < 80) == is_dark


@pytest.mark.parametrize(("frame", "units"), [(IDENTITY, 6), (SURVEY, 4)])
def test_the_dxf_passes_its_audit_and_lies_on_the_scan(frame, units, tmp_path):
    document = ezdxf.readfile(two_rooms(frame, NAMED).export(tmp_path / "plan.dxf"))
    audit, space = document.audit(), document.modelspace()
    assert not audit.has_errors and not audit.has_fixes and document.units == units

    def drawn(layer):
        lines = space.query(f'LWPOLYLINE[layer=="{layer}"]')
        return [frame.to_canonical(np.array(list(line.vertices_in_wcs()))) for line in lines]

    assert np.abs(np.vstack(drawn("WALLS"))[:, 2]).max() < 0.01
    bounds = [shapely.Polygon(room).bounds for room in drawn("ROOMS")]
    np.testing.assert_allclose(bounds, [(0, 0, 4, 3), (4.14, 0, 6.64, 3)], atol=0.02)
    walls = shapely.union_all([shapely.Polygon(wall) for wall in drawn("WALLS")])
    in_wall, in_doorway = (4 + THICKNESS / 2, 2.5), (4 + THICKNESS / 2, 1.4)
    assert shapely.contains_xy(walls, [in_wall, (-0.05, -0.05), in_doorway, (2, 2)]).tolist() == [1, 1, 0, 0]
    written = {
        text.text for dimension in space.query("DIMENSION") for text in dimension.get_geometry_block().query("MTEXT")
    }
    assert written == {"4.00", "3.00", "2.50", "6.64"}
    lengths = {round(d.dxf.defpoint2.distance(d.dxf.defpoint3) * frame.scale, 2) for d in space.query("DIMENSION")}
    assert lengths == {4, 3, 2.5, 6.64}
    assert "<b>%%%%%%d&\\U+005CP^ J'é" in {text.dxf.text for text in space.query("TEXT")}


@pytest.mark.parametrize("frame", [IDENTITY, SURVEY])
def test_the_ifc_is_valid_and_lies_on_the_scan(frame, tmp_path):
    ifcopenshell = pytest.importorskip("ifcopenshell")
    from ifcopenshell import geom, validate
    from ifcopenshell.util import element

    result, log = two_rooms(frame, NAMED), validate.json_logger()
    model = ifcopenshell.open(result.export(tmp_path / "model.ifc"))
    validate.validate(model, log, express_rules=frame is SURVEY)
    assert log.statements == [] and model.schema == "IFC4"
    kinds = ("IfcBuildingStorey", "IfcSpace", "IfcWall", "IfcOpeningElement", "IfcDoor", "IfcWindow", "IfcFurniture")
    assert [len(model.by_type(kind)) for kind in kinds] == [1, 2, 7, 3, 2, 1, 4]
    assert NAME in {piece.Name for piece in model.by_type("IfcFurniture")}
    areas = [element.get_pset(space, "Qto_SpaceBaseQuantities", "NetFloorArea") for space in model.by_type("IfcSpace")]
    assert areas == pytest.approx(list(AREAS.values()), rel=0.01)

    settings = geom.settings()
    settings.set("use-world-coords", True)

    def corners(kind):
        shapes = [geom.create_shape(settings, each) for each in model.by_type(kind)]
        return frame.to_canonical(np.concatenate([s.geometry.verts for s in shapes]).reshape(-1, 3) / frame.scale)

    window, walls = corners("IfcWindow"), corners("IfcWall")
    np.testing.assert_allclose([window.min(0), window.max(0)], [(1, 3.05, 0.9), (2.4, 3.1, 2.1)], atol=0.03)
    np.testing.assert_allclose([walls.min(0), walls.max(0)], [(-0.15, -0.15, 0), (6.79, 3.15, 2.5)], atol=0.02)
    assert KDTree(walls).query([(4, 1.0, 2.05), (4.14, 1.8, 2.05)])[0].max() < 0.04  # the doorway is cut
