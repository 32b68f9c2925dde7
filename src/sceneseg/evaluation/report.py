"""What an evaluation found."""

import math
from dataclasses import dataclass
from typing import Any

from sceneseg.evaluation.case import Scores

FORMAT_VERSION = 1


def _number(value: float, factor: float = 1.0) -> float | None:
    return None if math.isnan(value) else round(factor * float(value), 2)


@dataclass(frozen=True)
class Report:
    classes: tuple[str, ...]
    rooms: tuple[str, ...]  # those that were scored
    tasks: dict[str, Scores]

    def as_json(self) -> dict[str, Any]:
        """Shares become percentages, and NaN becomes null. Classes without any figure are left out."""
        figures: dict[str, dict[str, float | None]] = {}
        classes: dict[str, dict[str, float | None]] = {name: {} for name in self.classes}
        for task, scores in self.tasks.items():
            figures[task] = {name: _number(value, 100) for name, value in scores.figures.items()}
            figures[task] |= {name: _number(value) for name, value in scores.counts.items()}
            for column, values in scores.per_class.items():
                for name, value in zip(self.classes, values, strict=True):
                    classes[name][column] = _number(value, 100)
        scored = {name: row for name, row in classes.items() if any(value is not None for value in row.values())}
        return {"format_version": FORMAT_VERSION, "rooms": list(self.rooms), "figures": figures, "classes": scored}
