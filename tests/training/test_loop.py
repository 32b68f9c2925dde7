"""The loop on a model of one weight."""

import math
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sceneseg.core.errors import SceneSegError
from sceneseg.training import loop
from sceneseg.training.loop import Job, fit
from sceneseg.training.losses import Term
from sceneseg.training.recipe import PAPER, PAPER_SECOND_STAGE, Schedule
from sceneseg.training.state import STATE


class Slope(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, factor):
        return {"slope": Term(self.weight * factor, torch.ones(1, dtype=torch.bool))}


class Toy:
    def __init__(self, folder, factors=None, scores=None):
        self.folder, self.model, self.figures, self.exports, self.drawn = folder, Slope(), {}, [], {}
        self.factors, self.scores = factors or {}, scores and iter(scores)

    def batch(self, step, draws, device):
        self.drawn[step] = [draw.index for draw in draws]
        return self.factors.get(step + 1, 1.0)

    def export(self):
        self.exports.append(self.model.weight.item())
        (self.folder / "model.safetensors").write_text(repr(self.exports[-1]))

    def fit(self, schedule, identity="toy"):
        job = Job(self.model, 4, self.batch, self.export, identity, self.scores and self.scores.__next__)
        fit(job, schedule, self.folder, device="cpu", watch=self.figures.__setitem__)
        return self


@pytest.fixture(autouse=True)
def _log_every_step(monkeypatch):
    monkeypatch.setattr(loop, "LOG_SECONDS", -1)


def test_the_papers_schedule_decays_once_an_epoch(tmp_path):
    toy = Toy(tmp_path).fit(replace(PAPER.schedule, epochs=3, batch=2, rate=0.1))
    rates = [0.1 * (1 - epoch / 3) ** 0.9 for epoch in (0, 0, 1, 1, 2, 2)]
    assert [figures["rate"] for figures in toy.figures.values()] == pytest.approx(rates)
    weight = 1.0
    for rate in rates:  # under a constant gradient, AdamW steps by exactly the rate
        weight = weight * (1 - 0.05 * rate) - rate
    assert toy.exports == [pytest.approx(weight, abs=1e-5)]
    assert all(sorted(toy.drawn[step] + toy.drawn[step + 1]) == [0, 1, 2, 3] for step in (0, 2, 4))
    logged = EventAccumulator(str(tmp_path / "logs")).Reload().Scalars("rate")
    assert [event.value for event in logged] == pytest.approx(rates)


def test_warm_up_and_decay_at_every_step(tmp_path):
    toy = Toy(tmp_path).fit(Schedule(steps=4, rate=1, power=1, decay_each_epoch=False, warmup=0.5))
    assert [figures["rate"] for figures in toy.figures.values()] == pytest.approx([0.02, 0.52 * 0.75, 0.5, 0.25])


def test_the_second_stage_is_a_thousandth():
    first, second = PAPER.schedule, PAPER_SECOND_STAGE.schedule
    assert (second.epochs, second.rate / first.rate) == (40, pytest.approx(1e-3))
    assert second.weight_decay / first.weight_decay == pytest.approx(1e-3)


def test_only_the_best_validated_model_is_kept(tmp_path):
    schedule = Schedule(epochs=8, rate=0.1, power=0, weight_decay=0, validate_every=3, validate_last=2)
    toy = Toy(tmp_path, scores=[0.2, 0.5, math.nan, 0.4]).fit(schedule)
    assert [step for step, figures in toy.figures.items() if "validation" in figures] == [3, 6, 7, 8]
    assert toy.exports == pytest.approx([0.7, 0.4], abs=1e-5)


@pytest.mark.parametrize("factor", [math.nan, math.inf])
def test_a_non_finite_loss_never_overwrites_the_checkpoint(factor, tmp_path):
    schedule = Schedule(steps=5, rate=0.1, power=0, weight_decay=0, save_seconds=0)
    with pytest.raises(SceneSegError, match="non-finite at step 3"):
        Toy(tmp_path, {3: factor}).fit(schedule)
    saved = torch.load(tmp_path / STATE)
    assert (saved["state"]["step"], saved["objective"]["weight"].item()) == (2, pytest.approx(0.8))
    assert float((tmp_path / "model.safetensors").read_text()) == pytest.approx(0.8)
    assert Toy(tmp_path).fit(schedule).exports == pytest.approx([0.7, 0.6, 0.5])


def test_weights_that_overflow_are_not_saved(tmp_path):
    with pytest.raises(SceneSegError, match="weights became non-finite at step 2"):
        Toy(tmp_path).fit(Schedule(steps=3, rate=1e30, power=0, save_seconds=0))
    assert math.isfinite(float((tmp_path / "model.safetensors").read_text()))


def test_only_a_run_that_learnt_nothing_may_be_replaced(tmp_path):
    with pytest.raises(SceneSegError, match="non-finite at step 1"):
        Toy(tmp_path, {1: math.nan}).fit(Schedule(steps=1), "first")
    Toy(tmp_path).fit(Schedule(steps=1), "second")
    assert Toy(tmp_path).fit(Schedule(steps=1), "second").exports == []
    with pytest.raises(SceneSegError, match="other data or settings"):
        Toy(tmp_path).fit(Schedule(steps=1), "third")
    (tmp_path / STATE).unlink()
    with pytest.raises(SceneSegError, match="already holds a model"):
        Toy(tmp_path).fit(Schedule(steps=1), "second")


def test_runs_in_one_process_may_differ_in_precision(tmp_path):
    for precision in ("bf16", "no"):
        assert Toy(tmp_path / precision).fit(Schedule(steps=1, precision=precision)).exports[0] < 1
