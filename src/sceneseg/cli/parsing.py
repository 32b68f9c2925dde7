"""Two spellings that Typer does not accept by itself."""

import re
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

_NEGATIVE_POINT = re.compile(r"-\.?\d.*,.*")


class Command(TyperCommand):
    """Takes `-1,2,3` for a value and not an option, and `--ray` with or without an address."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = [f" {word}" if _NEGATIVE_POINT.fullmatch(word) and not Path(word).exists() else word for word in args]
        for index, (word, following) in enumerate(zip(args, [*args[1:], ""], strict=False)):
            is_address = following in ("auto", "local") or re.fullmatch(r"(ray://)?[^/\\]+:\d+", following)
            if word == "--ray" and not is_address:
                args[index] = "--ray=local"
        return super().parse_args(ctx, args)
