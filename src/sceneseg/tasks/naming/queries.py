"""Questions about given masks: what could this be, and how likely is it to be that?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sceneseg.geometry.surface import Surface
from sceneseg.tasks.naming.judge import Judge, NetworkJudge
from sceneseg.tasks.naming.objects import choose_judge
from sceneseg.vision.appearance import Appearance

if TYPE_CHECKING:
    from sceneseg.tasks.grouping import Grouping


def _probabilities(judge: NetworkJudge, masks: np.ndarray) -> np.ndarray:
    """[R, C] for masks [R, M]; zero for an empty one."""
    found, filled = np.zeros((len(masks), len(judge.names)), np.float32), masks.any(1)
    if filled.any():
        found[filled] = judge.of_objects(sparse.csr_array(masks[filled], dtype=np.float32))
    return found


def name_probabilities(
    surface: Surface,
    grouping: "Grouping",
    appearance: Appearance,
    masks: np.ndarray,
    names: Sequence[str],
    *,
    trusted: bool,
) -> np.ndarray:
    """float32 [R, T]: the chance that each mask (bool [R, M]) is each name, or a kind of it.

    The names do not compete: an office chair counts in full for both "office chair" and "chair".
    """
    judge = choose_judge(surface, grouping, appearance, names, trusted=trusted)
    found = _probabilities(judge, masks)
    rivals = np.arange(len(judge.names)) < judge.unasked
    columns = np.zeros((len(masks), len(names)), np.float32)
    for column, name in enumerate(names):
        meant = judge.match([name]) == 0
        columns[:, column] = found @ meant / (found @ (meant | rivals)).clip(min=1e-12)
    return columns


def suggest_names(
    surface: Surface, grouping: "Grouping", appearance: Appearance, mask: np.ndarray, *, trusted: bool, count: int = 5
) -> list[tuple[str, float]]:
    """The likeliest names for a mask (bool [M]), with their probabilities, best first."""
    judge = NetworkJudge(surface, grouping) if trusted else Judge(surface, grouping, appearance, (), trusted=False)
    found = _probabilities(judge, mask[None])[0]
    best = np.argsort(-found, kind="stable")[: max(count, 0)]
    return [(judge.names[index], float(found[index])) for index in best if found[index] > 0]
