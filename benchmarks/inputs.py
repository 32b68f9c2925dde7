"""Fills a workspace with generated scans and with models of random weights."""

from pathlib import Path

import numpy as np
import torch

from benchmarks.workspace import Workspace
from sceneseg import read_scan
from sceneseg.core.vocabulary import SCANNET20
from sceneseg.datasets.synthetic import demo_room
from sceneseg.io.ply import write_ply
from sceneseg.network.config import PAPER, ModelConfig
from sceneseg.network.model import Model, save_model
from sceneseg.network.uniseg3d import UniSeg3D

MESH_SIDE = 285  # 81,225 vertices, about as many as ScanNet's scene0000_00


def prepare(workspace: Workspace) -> None:
    torch.manual_seed(0)
    _write_scans(workspace)
    _write_mesh(workspace.folder / "mesh.ply")
    if workspace.paper_model is None:
        _write_paper_model(workspace.paper_folder)
    if workspace.random_image_model:
        _write_image_model(workspace.image_model_folder)


def _write_scans(workspace: Workspace) -> None:
    """Small is a corner with a quarter of the points; tenfold is ten copies side by side."""
    scan = read_scan(workspace.scan) if workspace.scan else demo_room().scan
    finite = np.isfinite(scan.points).all(1)
    points = scan.points[finite]
    colors = np.full(points.shape, 128, np.uint8) if scan.colors is None else scan.colors[finite]
    spans = np.ptp(points, axis=0)
    across = np.argsort(-spans)[:2]
    reach = (points - points.min(0))[:, across].max(1)
    corner = reach <= np.quantile(reach, 0.25)
    places = np.zeros((10, 1, 3))
    places[:, 0, across] = np.indices((2, 5)).reshape(2, -1).T * 1.02 * spans[across]
    for name, xyz, rgb in (
        ("small", points[corner], colors[corner]),
        ("usual", points, colors),
        ("tenfold", (points + places).reshape(-1, 3), np.tile(colors, (10, 1))),
    ):
        columns = [*xyz.T, *rgb.T]
        names = "x", "y", "z", "red", "green", "blue"
        write_ply(workspace.folder / f"{name}.ply", dict(zip(names, columns, strict=True)))
        np.savetxt(workspace.folder / f"{name}.txt", xyz[len(xyz) // 2])  # a point to click


def _write_mesh(path: Path) -> None:
    """Rough terraces."""
    rng = np.random.default_rng(0)
    x, y = np.indices((MESH_SIDE, MESH_SIDE)).reshape(2, -1)
    z = rng.uniform(0, 0.3, (MESH_SIDE, MESH_SIDE))[x // 16, y // 16] + rng.normal(0, 0.002, len(x))
    corners = np.flatnonzero(np.maximum(x, y) < MESH_SIDE - 1)
    faces = corners[:, None, None] + np.array([[0, MESH_SIDE, 1], [1, MESH_SIDE, MESH_SIDE + 1]])
    write_ply(path, {"x": 0.03 * x, "y": 0.03 * y, "z": z}, faces.reshape(-1, 3))


def _write_paper_model(folder: Path) -> None:
    config = ModelConfig(PAPER, tuple(SCANNET20), ("wall", "floor"), None, "none: random weights", "none")
    network = UniSeg3D(config)
    for head in (network.instance_head, network.semantic_head):
        head.get_buffer("table").normal_(0, PAPER.text_width**-0.5)
    save_model(Model(config, network), folder)


def _write_image_model(folder: Path) -> None:
    """The shape of SigLIP base, for a machine that cannot download it. Its tokens are bytes."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import SiglipConfig, SiglipModel

    with torch.device("meta"):  # its own initialisation is slow
        model = SiglipModel(SiglipConfig())
    for name, parameter in model.to_empty(device="cpu").named_parameters():
        parameter.data.normal_(float("norm" in name and name.endswith("weight")), 0.02)
    model.save_pretrained(folder)
    tokens = ["</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
