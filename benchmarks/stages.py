"""The default model from file to named objects, stage by stage, with nothing cached."""

from dataclasses import replace

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg import Result, analyze, read_scan
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.devices import on_device
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.segmentator import segment_mesh
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.pipeline.masks.grouping import group
from sceneseg.pipeline.naming import Namer
from sceneseg.vision.appearance import Appearance
from sceneseg.vision.sheets import VIEWS_IN_A_SHEET, pack, take_sheets


def run(workspace: Workspace, meter: Meter) -> None:
    path, model = workspace.scan_file(), load_model(workspace.model, workspace.device)

    def whole(quality: str = "default") -> Result:
        workspace.empty_cache()
        return analyze(path, model=model, quality=quality).segment()

    meter.heading("The default model by stage, usual scan")
    result = meter.warm("file to named objects", whole)
    meter.warm("  with quality fast", lambda: whole("fast"))
    workspace.empty_cache()
    scan = meter.warm("read the file", lambda: read_scan(path))
    frame = meter.warm("find units and axes", lambda: find_frame(scan))
    spacing = model.config.spacing
    with on_device(workspace.device):
        surface, _ = meter.warm("thin, normals and superpoints", lambda: prepare_surface(scan, frame, spacing=spacing))
    encoded = meter.warm("backbone", lambda: encode(model, surface))
    title = f"decode and group {len(surface.sizes):,} superpoints"
    grouping = meter.warm(title, lambda: group(replace(encoded, memory=replace(encoded.memory))))  # nothing is kept
    appearance = Appearance(surface, grouping, device=workspace.device)
    meter.first("choose, render and embed views", lambda: appearance.of_objects)
    with on_device(workspace.device):
        counts = appearance.view_counts
        shots = meter.warm("  of which choosing", lambda: appearance.planner.plan(grouping.masks, counts))
    sheets, tower = pack(shots, VIEWS_IN_A_SHEET), appearance.encoder.image_tower
    meter.warm(f"  of which rendering {len(sheets)} sheets", lambda: take_sheets(appearance.planner, sheets, tower))
    meter.first("name", lambda: Namer(surface, grouping, appearance, model.config.taught_classes).name_objects(None))
    meter.warm("save the five output files", lambda: result.save(workspace.new_folder()))

    mesh = read_scan(workspace.mesh or workspace.folder / "mesh.ply")
    if mesh.faces is None:
        raise SystemExit(f"{workspace.mesh} has no faces. Give --mesh a triangle mesh.")
    xyz, faces = mesh.points.astype("float32"), mesh.faces
    meter.warm(f"mesh superpoints, {len(xyz):,} vertices", lambda: segment_mesh(xyz, faces))
