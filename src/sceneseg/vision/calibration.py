"""How classes look in rendered scans, which is not quite how the image model imagines them from their names.

The table is a linear discriminant, fitted on generated rooms by scripts/calibrate_naming.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sceneseg.vision.encoder import TABLE_VERSION, Encoder

SHIPPED_CALIBRATION = Path(__file__).with_name("calibration.npz")


@dataclass(frozen=True, eq=False)
class Calibration:
    directions: np.ndarray  # [C, D], from the usual part of a room towards each class; zero for a class not generated
    distances: np.ndarray  # [C], how far along its direction each class lies
    mean: np.ndarray  # [D], the usual part of a rendered room


def load_calibration(encoder: Encoder, names: Sequence[str]) -> Calibration | None:
    """None unless the table was fitted for this very image model."""
    with np.load(SHIPPED_CALIBRATION) as table:
        if table["version"] != TABLE_VERSION or table["model"] != encoder.checkpoint.fingerprint:
            return None
        choice = (np.array(names)[:, None] == table["names"]).astype(np.float32)
        return Calibration(choice @ table["directions"], choice @ table["distances"], table["mean"])
