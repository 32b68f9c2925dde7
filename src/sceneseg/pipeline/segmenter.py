"""What `Scene` asks of a method. The default one, UniSeg3D and Diff2Scene each implement it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sceneseg.core.segments import Segments
from sceneseg.geometry.views import Photos
from sceneseg.geometry.working import WorkingCopy
from sceneseg.network.config import ModelConfig

if TYPE_CHECKING:
    from sceneseg.network.model import Model


class Segmenter(Protocol):
    """Made from a model and `Options`. After `encode`, it answers any number of prompts about that surface.

    The surface has n points in M superpoints.
    """

    config: ModelConfig  # of the mask network; it says how a scan is prepared

    @property
    def model(self) -> "Model":
        """The mask network, loaded on first use."""

    @property
    def digest(self) -> str:
        """A key for the content of all its weights."""

    def encode(self, working: WorkingCopy, photos: Photos | None) -> None:
        """Run the backbone. Other costly work waits until a prompt needs it."""

    def segment(self, classes: Sequence[str] | None) -> Segments:
        """Named objects that do not overlap, and a class for every superpoint. None means its own vocabulary."""

    def propose(self) -> Segments:
        """Overlapping masks under the network's own class names, best first."""

    def click(self, positive: Sequence[int], negative: Sequence[int]) -> Segments:
        """One named mask, which may be empty. Clicks are indices of the surface's points."""

    def find(self, sentence: str) -> Segments:
        """The named masks that a sentence describes, best first."""

    def relevance(self, sentence: str) -> np.ndarray:
        """float32 [n]: how well each point fits a sentence."""

    def embed_text(self, text: str) -> np.ndarray:
        """float32 [D], unit."""

    def embed_mask(self, mask: np.ndarray) -> np.ndarray:
        """float32 [D], unit, in the same space, for a mask (bool [M]); zero if it is empty."""

    def suggest_names(self, mask: np.ndarray, count: int) -> list[tuple[str, float]]:
        """The likeliest names for a mask (bool [M]), with their probabilities."""
