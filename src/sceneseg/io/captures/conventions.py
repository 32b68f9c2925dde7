"""The ways in which a capture's numbers may differ from what its layout prescribes."""

from dataclasses import dataclass, field

import numpy as np

from sceneseg.io.captures.capture import OPENGL, Capture, invert

# Stored depths for a metre: millimetres, TUM, Matterport3D, Replica, tenths of a millimetre, centimetres, metres.
DEPTH_DIVISORS = (1000.0, 5000.0, 4000.0, 6553.5, 10000.0, 100.0, 1.0)
Y_TO_Z = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Convention:
    inverted: bool = False  # poses map the world to the camera
    flipped: bool = False  # cameras have the other of OpenGL's and OpenCV's axes
    opengl: bool = False  # the layout prescribes OpenGL's axes, which its reader has already changed
    world_name: str = ""
    world: np.ndarray = field(default_factory=lambda: np.eye(4))  # from the poses' world to the scan's

    def apply(self, poses: np.ndarray) -> np.ndarray:
        """[F, 4, 4]: camera to scan, with OpenCV's axes."""
        if self.inverted:
            poses = invert(poses @ OPENGL) @ OPENGL if self.opengl else invert(poses)
        return self.world @ (poses @ OPENGL if self.flipped else poses)

    def report(self, capture: Capture, depth_unit: float | None = None) -> list[str]:
        """A line on what was corrected; none if nothing was. `depth_unit` is given if it was."""
        changes = {
            "poses inverted": self.inverted,
            "camera axes changed between OpenGL's and OpenCV's": self.flipped,
            f"poses moved by {self.world_name}": self.world_name,
            f"depth divided by {1 / (depth_unit or 1):,.5g}, not {1 / capture.depth_unit:,.5g}": depth_unit,
        }
        made = "; ".join(change for change, applies in changes.items() if applies)
        return [f"corrected the frames: {made}"] if made else []


def camera_conventions(capture: Capture) -> list[Convention]:
    """The prescribed one first."""
    return [Convention(inverted, flipped, capture.opengl) for inverted in (False, True) for flipped in (False, True)]
