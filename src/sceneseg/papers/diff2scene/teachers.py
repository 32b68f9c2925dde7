"""Choosing a 2D teacher: a frozen model that finds masks in an image and gives each an embedding."""

import os
from dataclasses import dataclass
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.vision.teachers import Teacher


@dataclass(frozen=True)
class TeacherSettings:
    """Models are given by their Hugging Face name or their folder; an empty name is the teacher's usual model."""

    name: str = "sam"  # "sam", or ODISE's checkpoint file, or the folder that it was imported into
    image_model: str = ""  # CLIP or SigLIP
    sam_model: str = ""
    diffusion_model: str = ""  # Stable Diffusion, for ODISE


def load_teacher(settings: TeacherSettings, device: str = "cpu", home: Path | None = None) -> Teacher:
    """Models load when they are first needed. A teacher's folder may be given relative to `home`."""
    if settings.name == "sam":
        from sceneseg.papers.diff2scene.sam_teacher import SamTeacher

        return SamTeacher(settings.sam_model or None, settings.image_model or None, device)
    path = (home or Path()) / os.path.expanduser(settings.name)  # noqa: PTH111
    if not path.exists():
        raise SceneSegError(f"teacher: {path} does not exist. Give sam, or ODISE's checkpoint file.")
    from sceneseg.papers.diff2scene.odise import OdiseTeacher

    return OdiseTeacher(path, settings.diffusion_model or None, settings.image_model or None, device)
