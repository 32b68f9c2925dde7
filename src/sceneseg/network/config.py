"""What a model is: its architecture, classes and provenance."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    """The defaults are the released UniSeg3D network."""

    voxel: float = 0.02  # metres
    inputs: Literal["coordinates", "normals"] = "coordinates"  # beside colour: centred xyz, or normals and height
    channels: tuple[int, ...] = (32, 64, 96, 128, 160)
    blocks: int = 2  # residual blocks on each side of a U-Net level
    bounded_grid: bool = True  # drop the last slice of an odd grid when halving it, as spconv does
    width: int = 256
    heads: int = 8
    layers: int = 6
    hidden: int = 1024
    class_head: Literal["table", "linear"] = "table"  # cosine with text embeddings, or a plain classifier
    prototypes: int = 1  # rows of a head for each class
    text_width: int = 768
    prompts: bool = True  # the task table, text adapter and IoU head; OneFormer3D has none
    prompts_attend: bool = True  # prompts pass through self-attention; the paper's text has them bypass it
    joint_clicks: bool = False  # the clicks on one object see each other, and negative ones are marked
    joint_queries: bool = True  # unified queries see each other
    spatial: bool = False  # masks fade with distance from their query, and queries are told their mask's shape


PAPER = Architecture()
ONEFORMER3D = Architecture(class_head="linear", prompts=False)
DEFAULT = Architecture(
    voxel=0.03,
    inputs="normals",
    channels=(64, 64, 96, 128, 128),
    blocks=1,
    bounded_grid=False,
    width=128,
    heads=4,
    layers=3,
    hidden=512,
    class_head="linear",
    joint_clicks=True,
    joint_queries=False,
    spatial=True,
)


@dataclass(frozen=True)
class CorrectionConfig:
    """One round of teaching. It reads the probabilities of the K classes that the model had until then."""

    classes: tuple[str, ...]  # the C classes whose odds it shifts
    added: tuple[str, ...]  # those that were not among the K, and now follow them
    groups: tuple[int, ...]  # for each of the K and the added: the one of `classes` that it is or falls under, or -1
    own: tuple[int, ...]  # for each of `classes`: its own place among the K and the added
    taught: tuple[str, ...] = ()  # those that it decides alone, with no image model
    vocabulary: tuple[str, ...] = ()  # all of the data's classes, in their order
    landmarks: int = 0
    features: int = 0
    key: str = ""  # of the data and the model that it was made from


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture
    classes: tuple[str, ...]
    stuff: tuple[str, ...]  # the classes that have no objects
    text_encoder: str | None  # a model name, or a folder inside the model's; None if sentences are not supported
    training_data: str
    licence: str
    inference: Literal["paper", "default"] = "paper"  # the rule that turns masks into objects
    spacing: float | None = None  # metres between working points; None keeps every point
    taught: tuple[str, ...] | None = field(default=None, repr=False)  # see `taught_classes`; None for all
    grids: int = field(default=1, repr=False)  # shifted voxel grids over which features are averaged at inference
    object_head: int = field(default=0, repr=False)  # the width of the head that classifies whole objects; 0 for none
    corrections: tuple[CorrectionConfig, ...] = field(default=(), repr=False)

    @property
    def taught_classes(self) -> tuple[str, ...]:
        """The classes that were learnt from real labels. The network alone names them, with no image model."""
        own = self.classes if self.taught is None else self.taught
        return tuple(dict.fromkeys([*own, *(name for each in self.corrections for name in each.taught)]))

    @property
    def own_vocabulary(self) -> tuple[str, ...]:
        """The classes of all the data that it was taught with."""
        return tuple(name for each in self.corrections for name in each.vocabulary)

    @property
    def things(self) -> list[int]:
        """The classes that have objects, in the order of the instance head."""
        return [index for index, name in enumerate(self.classes) if name not in self.stuff]
