"""An IFC 4 model that lies on the scan: its site is placed so that positions are the scan's own, in metres."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from sceneseg.core.errors import require
from sceneseg.core.labels import Labels, SceneObject
from sceneseg.io.exports.drawing import Drawing, OpeningShape, WallShape, draw_storeys, polygons_of, rings_of
from sceneseg.io.writing import array_digest, printable
from sceneseg.structure import Room, structure_of

# Metres, for what was not seen. The element's properties then lack the measure.
_USUAL_CEILING, _USUAL_DOOR, _USUAL_SILL, _USUAL_WINDOW = 2.5, 2.0, 0.9, 1.2
_PANEL = 0.04  # metres: the thickness of a door's leaf or a window's sash
Entity = Any


def write(labels: Labels, path: Path) -> None:
    drawings = draw_storeys(labels)
    model = _Model(labels)
    model.aggregate(model.building, [model.add_storey(drawing) for drawing in drawings])
    path.write_text(model.file.to_string(), "ascii")  # its own `write` does not report a full disk


class _Model:
    def __init__(self, labels: Labels) -> None:
        self.file, self.guid = require("ifcopenshell", "ifc").file(schema="IFC4"), require("ifcopenshell.guid", "ifc")
        self.frame = frame = structure_of(labels).frame
        # The same result gives the same file, and another scan other ids.
        self.seed = array_digest([labels.scan.points[:: len(labels.scan) // 1000 + 1]])
        self.count = 0
        self.file.header.file_name.time_stamp = "2000-01-01T00:00:00"
        self.file.header.file_name.originating_system = "sceneseg"
        self.up = self.file.createIfcDirection((0.0, 0.0, 1.0))
        world = self.file.createIfcGeometricRepresentationContext(None, "Model", 3, 1e-5, self.axes(np.zeros(3)))
        self.context = self.file.createIfcGeometricRepresentationSubContext(
            "Body", "Model", ParentContext=world, TargetView="MODEL_VIEW"
        )
        kinds = {
            "LENGTHUNIT": "METRE",
            "AREAUNIT": "SQUARE_METRE",
            "VOLUMEUNIT": "CUBIC_METRE",
            "PLANEANGLEUNIT": "RADIAN",
        }
        units = [self.file.createIfcSIUnit(UnitType=kind, Name=name) for kind, name in kinds.items()]
        note = "The scale of the scan is an estimate, and so is every size." if frame.estimated else None
        project = self.add("IfcProject", "Scan", Description=note, RepresentationContexts=[world])
        project.UnitsInContext = self.file.createIfcUnitAssignment(units)
        on_scan = self.file.createIfcLocalPlacement(None, self.axes(frame.origin * frame.scale, frame.rotation))
        site = self.add("IfcSite", "Site", ObjectPlacement=on_scan)
        self.building = self.add("IfcBuilding", "Building", ObjectPlacement=self.placed(site))
        self.aggregate(project, [site])
        self.aggregate(site, [self.building])

    def add(self, kind: str, name: str | None = None, **attributes: Any) -> Entity:
        self.count += 1
        identity = self.guid.compress(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.seed} {self.count}").hex)
        return self.file.create_entity(kind, GlobalId=identity, Name=name and printable(name)[:255], **attributes)

    def aggregate(self, whole: Entity, parts: list[Entity]) -> None:
        self.add("IfcRelAggregates", RelatingObject=whole, RelatedObjects=parts)

    def contain(self, place: Entity, elements: list[Entity]) -> None:
        if elements:
            self.add("IfcRelContainedInSpatialStructure", RelatingStructure=place, RelatedElements=elements)

    def describe(self, element: Entity, **values: bool | float | None) -> None:
        """Give `element` the values that are known, in a property set of our own."""
        properties = []
        for name, value in values.items():
            if value is not None:
                typed = self.file.create_entity("IfcBoolean" if isinstance(value, bool) else "IfcReal", value)
                properties.append(self.file.createIfcPropertySingleValue(name, None, typed))
        self.define(element, self.add("IfcPropertySet", "sceneseg", HasProperties=properties))

    def define(self, element: Entity, definition: Entity) -> None:
        self.add("IfcRelDefinesByProperties", RelatedObjects=[element], RelatingPropertyDefinition=definition)

    def axes(self, origin: np.ndarray, rows: np.ndarray | None = None) -> Entity:
        z, x = (None, None) if rows is None else (self.file.createIfcDirection(rows[i].tolist()) for i in (2, 0))
        return self.file.createIfcAxis2Placement3D(self.file.createIfcCartesianPoint(origin.tolist()), z, x)

    def placed(self, parent: Entity, z: float = 0.0) -> Entity:
        return self.file.createIfcLocalPlacement(parent.ObjectPlacement, self.axes(np.array([0, 0, z], float)))

    def solid(self, parent: Entity, shape: shapely.Geometry, bottom: float, height: float) -> dict[str, Entity]:
        """The attributes of an element that is `shape` drawn up by `height`, from `bottom` above its `parent`."""
        solids = []
        for polygon in polygons_of(shape):
            outer, *holes = (self.curve(ring) for ring in rings_of(polygon.simplify(1e-4)))
            profile = (
                self.file.createIfcArbitraryProfileDefWithVoids("AREA", None, outer, holes)
                if holes
                else self.file.createIfcArbitraryClosedProfileDef("AREA", None, outer)
            )
            solids.append(self.file.createIfcExtrudedAreaSolid(profile, None, self.up, max(float(height), 0.01)))
        attributes = {"ObjectPlacement": self.placed(parent, bottom)}
        if solids:
            body = self.file.createIfcShapeRepresentation(self.context, "Body", "SweptSolid", solids)
            attributes["Representation"] = self.file.createIfcProductDefinitionShape(None, None, [body])
        return attributes

    def curve(self, ring: np.ndarray) -> Entity:
        points = [self.file.createIfcCartesianPoint(corner) for corner in ring.round(5).tolist()]
        return self.file.createIfcPolyline([*points, points[0]])

    def add_storey(self, drawing: Drawing) -> Entity:
        level = drawing.storey.level
        elevation = level + float(self.frame.origin @ self.frame.rotation[2]) * self.frame.scale
        place = self.placed(self.building, level)
        storey = self.add(
            "IfcBuildingStorey", f"Storey {drawing.storey.id}", ObjectPlacement=place, Elevation=elevation
        )
        walls = {shape.wall.id: self.add_wall(storey, shape, level) for shape in drawing.walls}
        fillings = [self.add_opening(walls[shape.opening.wall], shape) for shape in drawing.openings]
        self.contain(storey, [*walls.values(), *(filling for filling in fillings if filling is not None)])
        spaces = []
        for room, polygon in drawing.rooms:
            tallest = max((shape.wall.height for shape in drawing.walls if room.id in shape.wall.rooms), default=0)
            spaces.append(self.add_space(storey, room, polygon, level, room.height or tallest or _USUAL_CEILING))
            pieces = [(item, corners) for item, corners in drawing.furniture if item.room == room.id]
            self.contain(spaces[-1], [self.add_furniture(storey, *piece, level) for piece in pieces])
        self.aggregate(storey, spaces)
        return storey

    def above(self, level: float, point: np.ndarray) -> float:
        return float(self.frame.to_canonical(point)[2]) - level

    def add_space(self, storey: Entity, room: Room, polygon: shapely.Polygon, level: float, height: float) -> Entity:
        solid = self.solid(storey, polygon, self.above(level, room.center), height)
        space = self.add("IfcSpace", str(room.id), LongName=room.name, PredefinedType="INTERNAL", **solid)
        quantities = [self.file.createIfcQuantityArea("NetFloorArea", AreaValue=round(room.area, 3))]
        if room.height is not None:
            quantities.append(self.file.createIfcQuantityLength("Height", LengthValue=round(room.height, 3)))
        self.define(space, self.add("IfcElementQuantity", "Qto_SpaceBaseQuantities", Quantities=quantities))
        return space

    def add_wall(self, storey: Entity, shape: WallShape, level: float) -> Entity:
        wall = shape.wall
        solid = self.solid(storey, shape.body, self.above(level, wall.start), wall.height)
        element = self.add("IfcWall", f"Wall {wall.id}", **solid)
        self.describe(element, Inferred=wall.inferred, Thickness=wall.thickness)
        return element

    def add_opening(self, wall: Entity, shape: OpeningShape) -> Entity | None:
        """Cut the wall, and give the door or window that fills the hole."""
        opening, is_window = shape.opening, shape.opening.kind == "window"
        sill = _USUAL_SILL if opening.sill is None else opening.sill
        height = opening.height or (_USUAL_WINDOW if is_window else _USUAL_DOOR)
        name = f"{opening.kind} {opening.id}"
        cut = self.solid(wall, shape.cut, sill, height)
        hole = self.add("IfcOpeningElement", name, PredefinedType="OPENING", **cut)
        self.add("IfcRelVoidsElement", RelatingBuildingElement=wall, RelatedOpeningElement=hole)
        self.describe(hole, Inferred=opening.inferred, Height=opening.height, Sill=opening.sill)
        if opening.kind == "passage":
            return None
        solid = self.solid(hole, shapely.Polygon(shape.rectangle(_PANEL)), 0, height)
        kind = "IfcWindow" if is_window else "IfcDoor"
        filling = self.add(kind, name, OverallWidth=opening.width, OverallHeight=opening.height, **solid)
        self.add("IfcRelFillsElement", RelatingOpeningElement=hole, RelatedBuildingElement=filling)
        return filling

    def add_furniture(self, storey: Entity, item: SceneObject, corners: np.ndarray, level: float) -> Entity:
        height = item.box.size[2]
        solid = self.solid(storey, shapely.Polygon(corners), self.above(level, item.box.center) - height / 2, height)
        element = self.add("IfcFurniture", item.name, Tag=str(item.id), **solid)
        self.describe(element, Score=round(item.score, 4))
        return element
