"""Choosing a 2D teacher: a frozen model that finds masks in an image and gives each an embedding."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from sceneseg.core.errors import SceneSegError
from sceneseg.vision.checkpoints import model_name
from sceneseg.vision.teachers import Teacher

_IMAGE_MODEL_OF_0_1 = "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class TeacherSettings:
    """Models are given by their Hugging Face name or their folder; an empty name is the teacher's usual model."""

    name: str = "sam"  # "sam", or ODISE's checkpoint file, or the folder that it was imported into
    image_model: str = ""  # CLIP or SigLIP
    sam_model: str = ""
    diffusion_model: str = ""  # Stable Diffusion, for ODISE

    def resolved(self) -> "TeacherSettings":
        """With the image model named, so that a distilled model finds it again whatever the default becomes."""
        return replace(self, image_model=model_name(self.image_model)) if self.name == "sam" else self

    @classmethod
    def stored(cls, settings: dict[str, str]) -> "TeacherSettings":
        """From a distilled model's settings. Release 0.1.0 left its default image model unnamed."""
        found = cls(**settings)
        if found.name == "sam" and not found.image_model:
            return replace(found, image_model=os.environ.get("SCENESEG_IMAGE_MODEL") or _IMAGE_MODEL_OF_0_1)
        return found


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
