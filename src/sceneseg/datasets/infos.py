"""mmdetection3d's `*_infos_SPLIT.pkl` files. UniSeg3D's also hold its descriptions and its SAM3D pseudo masks."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from sceneseg.core.errors import SceneSegError
from sceneseg.datasets.dataset import SPLITS
from sceneseg.datasets.listing import Listing
from sceneseg.datasets.room import Description, Room
from sceneseg.io.checks import library, reading
from sceneseg.io.pickles import load_data


@dataclass(frozen=True, eq=False)
class Info:
    path: Path
    split: str
    descriptions: tuple[Description, ...]
    pseudo: np.ndarray | None  # int [M]: the pseudo mask of each of the data set's superpoints, or -1

    def with_pseudo_masks(self, room: Room) -> Room:
        if self.pseudo is None or room.superpoints is None:
            return room
        if len(self.pseudo) != room.superpoints.max() + 1:
            raise SceneSegError(
                f"{self.path} has pseudo masks over {len(self.pseudo):,} superpoints of {room.name}, whose own file "
                f"has {room.superpoints.max() + 1:,}. Make super_points/ as UniSeg3D does, or move this file away."
            )
        return replace(room, pseudo=self.pseudo[room.superpoints])


def find_infos(listing: Listing) -> dict[str, Info]:
    """By room. UniSeg3D's files take precedence over those that mmdetection3d wrote beside them."""
    infos = {}
    for split in SPLITS:
        for path in (listing.near(f"uniseg3d_infos_{split}.pkl") or listing.near(f"scannet*_infos_{split}.pkl"))[:1]:
            content = load_data(path)
            with reading(path), library("an mmdetection3d infos file"):
                for record in content["data_list"] if isinstance(content, dict) else content:
                    points = record.get("pts_path") or record["lidar_points"]["lidar_path"]
                    infos[PurePosixPath(points).stem] = Info(path, split, _descriptions(record), _pseudo(record))
    return infos


def _descriptions(record: dict) -> tuple[Description, ...]:
    objects = (record.get("text_info") or {}).items()
    return tuple(Description(int(key), text.strip(), "scanrefer") for key, entry in objects for text in entry["text"])


def _pseudo(record: dict) -> np.ndarray | None:
    masks = record.get("sam3d_pseudo_sp_masks")
    if masks is None or np.ndim(masks) != 2:
        return None
    return np.vstack([np.zeros(masks.shape[1], bool), np.asarray(masks, bool)]).argmax(0) - 1
