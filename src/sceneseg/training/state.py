"""What a killed run needs to go on: one file, replaced atomically."""

import io
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.amp import GradScaler

from sceneseg.core.errors import SceneSegError
from sceneseg.core.files import atomic_path

FORMAT_VERSION = 1
STATE = "training-state.pt"


@dataclass
class RunState:
    step: int = 0
    seconds: float = 0.0
    best: float | None = None  # the best validation score


def save_state(
    folder: Path,
    identity: str,
    objective: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: GradScaler,
    state: RunState,
) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "identity": identity,
        "objective": objective.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scaler": scaler.state_dict(),
        "state": asdict(state),
    }
    torch.save(content, buffer := io.BytesIO())  # torch's own writer hides the cause when a disk is full
    with atomic_path(folder / STATE) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def _read(path: Path) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError) as error:
        raise SceneSegError(f"{path} is damaged, so the run cannot go on. Choose another folder.") from error
    if content["format_version"] > FORMAT_VERSION:
        raise SceneSegError(f"{path} was written by a newer sceneseg.")
    return content


def holds_run(folder: Path, identity: str) -> bool:
    """Whether `folder` holds the state and a model of the run with that identity."""
    return (
        all((folder / name).exists() for name in (STATE, "model.safetensors"))
        and _read(folder / STATE)["identity"] == identity
    )


def read_state(folder: Path, identity: str) -> dict[str, Any] | None:
    """What the run in `folder` saved; None for a new run. Another run's folder, or a finished model's, is refused."""
    path, has_model = folder / STATE, (folder / "model.safetensors").exists()
    if not path.exists():
        if has_model:
            raise SceneSegError(f"{folder} already holds a model. Choose another folder, so that it is not lost.")
        return None
    content = _read(path)
    if content["identity"] != identity:
        if not (has_model or content["state"]["step"]):  # that run stopped before it had learnt anything
            return None
        raise SceneSegError(
            f"{folder} holds a run with other data or settings. Repeat those to resume it, "
            f"or choose another folder (--from {folder} starts from its model)."
        )
    return content


def load_state(
    folder: Path, identity: str, objective: nn.Module, optimizer: torch.optim.Optimizer, scaler: GradScaler
) -> RunState:
    """Restore the run in `folder`, or start one."""
    if (content := read_state(folder, identity)) is None:
        return RunState()
    objective.load_state_dict(content["objective"])
    optimizer.load_state_dict(content["optimizer"])
    if content["scaler"]:
        scaler.load_state_dict(content["scaler"])
    return RunState(**content["state"])
