"""The default model from file to named objects, stage by stage, with nothing cached."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.measure import Meter
from benchmarks.workspace import Workspace
from sceneseg import Result, analyze, read_scan
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.prepare import prepare_surface
from sceneseg.geometry.segmentator import segment_mesh
from sceneseg.geometry.views import Photographer
from sceneseg.network.model import load_model
from sceneseg.pipeline.masks.encoding import encode
from sceneseg.pipeline.masks.grouping import group
from sceneseg.pipeline.naming import Namer
from sceneseg.vision.appearance import Appearance


def run(workspace: Workspace, meter: Meter) -> None:
    path, model = workspace.scan_file(), load_model(workspace.model, workspace.device)

    def whole() -> Result:
        workspace.empty_cache()
        return analyze(path, model=model).segment()

    meter.heading("The default model by stage, usual scan")
    target = "target: 110 units, 2.5 GB" if workspace.device == "cpu" else "target on an H100: 1 s"
    result = meter.warm("file to named objects", whole, note=target)
    workspace.empty_cache()
    scan = meter.warm("read the file", lambda: read_scan(path))
    frame = meter.warm("find units and axes", lambda: find_frame(scan))
    spacing = model.config.spacing
    surface, _ = meter.warm("thin, normals and superpoints", lambda: prepare_surface(scan, frame, spacing=spacing))
    encoded = meter.warm("backbone", lambda: encode(model, surface))
    grouping = meter.warm(f"decode and group {len(surface.sizes):,} superpoints", lambda: group(replace(encoded)))
    appearance = Appearance(surface, device=workspace.device)
    meter.first("choose, render and embed views", lambda: appearance.look(grouping.owner))
    _views(meter, appearance.photographer, grouping.owner)
    meter.first("name", lambda: Namer(surface, grouping, appearance, model.config.trusted).name_objects(None))
    meter.warm("save the five output files", lambda: result.save(workspace.new_folder()))

    mesh = read_scan(workspace.mesh or workspace.folder / "mesh.ply")
    if mesh.faces is None:
        raise SystemExit(f"{workspace.mesh} has no faces. Give --mesh a triangle mesh.")
    xyz, faces = mesh.points.astype("float32"), mesh.faces
    meter.warm(f"mesh superpoints, {len(xyz):,} vertices", lambda: segment_mesh(xyz, faces), note="target: 0.34 units")


def _views(meter: Meter, photographer: Photographer, owner: np.ndarray) -> None:
    shots = meter.warm("  of which choosing", lambda: photographer.plan(owner))
    for device in dict.fromkeys((meter.device, "cpu")):
        take = partial(photographer.take_all, shots, 224, torch.device(device))
        meter.warm(f"  of which rendering {len(shots)} views on {device}", take)
