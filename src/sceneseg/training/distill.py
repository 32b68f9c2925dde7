"""Diff2Scene's mask distillation (Zhu et al. 2024): a 3D network learns from a 2D teacher, with no labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError, require
from sceneseg.io.captures import find_captures
from sceneseg.network.model import WEIGHTS, pick_device
from sceneseg.papers.diff2scene.student import Student, StudentConfig, StudentShape, save_student
from sceneseg.papers.diff2scene.teachers import TeacherSettings, load_teacher
from sceneseg.training import lessons
from sceneseg.training.lessons import Library, Sample, read_sample
from sceneseg.training.loop import Draw, Job, Watcher, fit
from sceneseg.training.losses import Term
from sceneseg.training.recipe import Schedule
from sceneseg.training.settings import assign
from sceneseg.training.state import STATE
from sceneseg.vision.teachers import Teacher

# Adam, without weight decay or clipping.
PAPER_SCHEDULE = Schedule(epochs=200, batch=8, rate=1e-4, weight_decay=0.0, clip=1e9, decay_each_epoch=False)
_MOST_CHECKED = 200  # held-out photos
_TEACHER_FOLDER = "teacher"


@dataclass(frozen=True)
class Data:
    photos: int | None = None  # of each capture, at most; they are chosen to cover it
    held_out: float = 0.1  # the share of the photos that is left out of training, to compare with the teacher
    augment: bool = True  # OpenScene's: any heading, small tilts, and a scale from 0.9 to 1.1


@dataclass(frozen=True)
class Agreement:
    """Of geometric masks with the teacher's, as means over masks."""

    cosine: float
    iou: float  # with a geometric mask cut at half its peak, as the loss leaves its scale free


@dataclass(frozen=True)
class Outcome:
    steps: int
    photos: int  # trained on
    held_out: int
    before: Agreement | None  # on the held-out photos
    after: Agreement | None


def mask_distillation(logits: Tensor, salient: Tensor) -> Tensor:
    """The sum over masks [Q, v] of one minus the cosine of the geometric mask with the salient one."""
    return (1 - functional.cosine_similarity(logits.sigmoid(), salient, dim=1)).sum()


class Distillation(nn.Module):
    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, samples: Sequence[Sample]) -> dict[str, Term]:
        masks = self.student([sample.part for sample in samples])
        losses = torch.stack([mask_distillation(m, _salient(s, m)) for m, s in zip(masks, samples, strict=True)])
        return {"masks": Term(losses, torch.ones_like(losses, dtype=torch.bool))}


def _salient(sample: Sample, like: Tensor) -> Tensor:
    return torch.from_numpy(sample.salient).to(like) / 255


@torch.no_grad()
def agreement(student: Student, samples: Iterable[Sample]) -> Agreement | None:
    cosines, ious = [], []
    for sample in samples:
        [logits] = student.eval()([sample.part])
        salient = _salient(sample, logits)
        cosines += functional.cosine_similarity(logits.sigmoid(), salient, dim=1).tolist()
        said, true = logits.sigmoid() > logits.sigmoid().amax(1, keepdim=True) / 2, salient > 0.5
        ious += ((said & true).sum(1) / (said | true).sum(1))[true.any(1)].tolist()
    return Agreement(float(np.mean(cosines)), float(np.mean(ious or [np.nan]))) if cosines else None


def _augmented(sample: Sample, rng: np.random.Generator) -> Sample:
    turn = Rotation.from_euler("zyx", rng.uniform(-np.pi, np.pi, 3) * [1, 1 / 64, 1 / 64]).as_matrix()
    return replace(sample, part=replace(sample.part, xyz=sample.part.xyz @ turn.T * rng.uniform(0.9, 1.1)))


def distill(
    captures: str | Path,
    folder: str | Path,
    *,
    scan: Path | None = None,
    teacher: str = "sam",
    steps: int | None = None,
    settings: Iterable[str] = (),
    device: str | None = None,
    watch: Watcher | None = None,
    say: Callable[[str], None] = lambda remark: None,
) -> Outcome:
    """Train into `folder` on a capture, or a folder of them, or go on with the same run there.

    Args:
        scan: the cloud of a single capture. By default, the mesh that comes with each, else its fused depth.
        teacher: "sam", or ODISE's checkpoint file.
        settings: changes to `schedule`, `network`, `data` and `teacher`, each as `section.key=value`.
    """
    folder, sources = Path(folder), find_captures(captures)
    defaults = {"schedule": replace(PAPER_SCHEDULE, steps=steps), "network": StudentShape(), "data": Data()}
    schedule, shape, data, choice = assign(defaults | {"teacher": TeacherSettings(teacher)}, settings).values()
    _check(folder, sources, scan, data)
    on_gpu = pick_device(device).type == "cuda"
    processes = require("accelerate", "train").PartialState(cpu=not on_gpu, timeout=timedelta(days=7))
    place = str(processes.device) if device in (None, "auto", "cuda") else device
    say = say if processes.is_main_process else lambda remark: None
    choice = choice.resolved()
    tutor = load_teacher(choice, place)

    library = Library(folder / lessons.FOLDER, tutor, shape.voxel, data.photos)
    paths, center = _gather(library, sources, scan, say)
    is_held = np.diff(np.floor(data.held_out * np.arange(len(paths) + 1) + 0.5)) > 0
    training, held = ([path for path, out in zip(paths, is_held, strict=True) if out == side] for side in (False, True))
    if not training:
        raise SceneSegError(f"{captures}: no photo is left in which the teacher found masks. Give more frames.")
    checked = held[:: len(held) // _MOST_CHECKED + 1]
    say(f"Photos: {len(training):,} to train on, {len(held):,} held out.")

    torch.manual_seed(schedule.seed)
    about = _keep_teacher(tutor, choice, folder), tutor.space, f"{len(training):,} photos of {len(sources):,} captures"
    student = Student(StudentConfig(shape, len(center), *about, "The terms of the captures and of the teacher apply"))
    student.to(place).get_buffer("center").copy_(torch.from_numpy(center))
    before = agreement(student, map(read_sample, checked))

    def batch(step: int, draws: Sequence[Draw], device: torch.device) -> list[Sample]:
        samples = [read_sample(training[draw.index]) for draw in draws]
        return [_augmented(s, draw.rng) for s, draw in zip(samples, draws, strict=True)] if data.augment else samples

    identity = content_key("distill", schedule, shape, data, [path.name for path in paths], processes.num_processes)
    job = Job(Distillation(student), len(training), batch, lambda: save_student(student, folder), identity)
    done = fit(job, schedule, folder, device=device, watch=watch)
    return Outcome(done, len(training), len(held), before, agreement(student, map(read_sample, checked)))


def _check(folder: Path, sources: Sequence[Path], scan: Path | None, data: Data) -> None:
    """Before any long work."""
    if scan and len(sources) > 1:
        raise SceneSegError(f"--scan belongs to one capture, and there are {len(sources):,}. Leave it out.")
    if data.held_out >= 1:
        raise SceneSegError("--set: data.held_out is a share of the photos. Give a number under 1.")
    if folder.is_file() or ((folder / WEIGHTS).exists() and not (folder / STATE).exists()):
        raise SceneSegError(f"{folder} is a file or already holds a model. Choose another folder.")


def _gather(
    library: Library, sources: Sequence[Path], scan: Path | None, say: Callable[[str], None]
) -> tuple[list[Path], np.ndarray]:
    """Every lesson's file, in the captures' order, and the mean embedding."""
    paths, sums, count = {}, {}, 0
    for source in lessons.own_share_first(sources):
        prepared = library.prepare(source, scan, say)
        paths[source] = [path for path, _ in prepared]
        sums[source] = sum(sample.part.embeddings.sum(0, dtype=np.float64) for _, sample in prepared)
        count += sum(len(sample.salient) for _, sample in prepared)
    center = np.asarray(sum(sums[source] for source in sources) / max(count, 1), np.float32)
    return [path for source in sources for path in paths[source]], center


def _keep_teacher(teacher: Teacher, settings: TeacherSettings, folder: Path) -> dict[str, str]:
    """The settings by which the model finds its teacher again, from any working folder. ODISE is copied into it."""
    kept = {
        key: str(Path(name).resolve()) if name and Path(name).is_dir() else name
        for key, name in asdict(settings).items()
    }
    if not hasattr(teacher, "save"):
        return kept | {"name": settings.name}
    teacher.save(folder / _TEACHER_FOLDER)
    return kept | {"name": _TEACHER_FOLDER}
