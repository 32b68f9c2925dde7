"""Where neighbours, normals, superpoints and the choice of views are computed."""

from contextlib import AbstractContextManager
from functools import partial

from sceneseg.geometry.twins import handled_by


def on_device(name: str) -> AbstractContextManager[None]:
    """Within it, replaceable functions run on the named device, or with "auto" on any, if that is a CUDA GPU."""
    if (gpu := _find_gpu(name)) is None:
        return handled_by(None)
    from sceneseg.geometry.gpu.dispatch import run_checked

    return handled_by(partial(run_checked, device=gpu))


def _find_gpu(name: str) -> str | None:
    """A name that fits no device is refused when the network is loaded, not here."""
    if name == "cpu":
        return None
    import torch

    name = "cuda" if name == "auto" else name
    numbered = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return name if torch.cuda.is_available() and name in ("cuda", *numbered) else None
