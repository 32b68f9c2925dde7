"""The paper's recipe, with every loss on, learns all six tasks on rooms that it has seen."""

from tiny_image_model import write_image_model
from tiny_training import SMALL_SETTINGS, box_dataset

from sceneseg.evaluation.prompts import iou
from sceneseg.evaluation.run import analyze_room, evaluate
from sceneseg.network.model import load_model
from sceneseg.training.start import Origin
from sceneseg.training.train import train

TERMS = "mask class pseudo iou semantic click text contrastive ranking click_to_text click_to_generic"


def test_six_tasks_are_overfitted(tmp_path):
    dataset, logged = box_dataset(2), []
    origin = Origin(text_encoder=str(write_image_model(tmp_path / "clip", "clip")))
    settings = [*SMALL_SETTINGS, "schedule.batch=2", "schedule.rate=3e-3"]
    train(
        dataset, tmp_path / "model", "paper", origin, steps=300, settings=settings, watch=lambda _, f: logged.append(f)
    )
    assert logged[-1].keys() == {"loss", "rate", *TERMS.split()}

    model = load_model(tmp_path / "model")
    figures = {task: scores.figures for task, scores in evaluate(dataset, model=model).tasks.items()}
    reached = {task: figures[task].get(name) for task, name in (("instance", "map"), ("panoptic", "pq"))}
    reached |= {task: figures[task]["miou"] for task in ("semantic", "click", "refer")}
    for room in dataset:  # the box that only a pseudo mask marks
        scene = analyze_room(room, model)
        masks = scene.segmenter.class_free_masks().dense()[:, scene.working.row_superpoints]
        reached[f"open vocabulary in {room.name}"] = max(iou(mask, room.instance == 3) for mask in masks)
    assert min(reached.values()) > 0.9, reached
