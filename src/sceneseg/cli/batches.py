"""Running and reporting a batch of scans."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial

from sceneseg.cli.batch import Job, Outcome, run_here, run_jobs
from sceneseg.cli.cluster import run_on_ray
from sceneseg.cli.display import count, print_json, progress_bars, say
from sceneseg.core.errors import SceneSegError
from sceneseg.core.progress import report
from sceneseg.io.exports.tables import FORMAT_VERSION


def segment_many(jobs: list[Job], ray: str | None, workers: int | None, as_json: bool) -> None:
    """A line for each scan as it ends, then the failures together."""
    outcomes: list[Outcome] = []
    runner = run_here if ray is None else partial(run_on_ray, address=ray, workers=workers)
    with progress_bars(), redirect_stdout(sys.stderr):  # Ray prints its warnings there
        report("Scans", 0, len(jobs))
        for outcome in run_jobs(jobs, runner):
            outcomes.append(outcome)
            report("Scans", len(outcomes), len(jobs))
            say(f"[{len(outcomes)}/{len(jobs)}] {outcome.scan}: {_summary(outcome)}")
    order = {str(job.scan): index for index, job in enumerate(jobs)}
    outcomes.sort(key=lambda outcome: order[outcome.scan])
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "scans": [asdict(outcome) for outcome in outcomes]})
    tally = Counter(outcome.status for outcome in outcomes)
    say(f"{tally['done']} done, {tally['skipped']} skipped, {tally['failed']} failed.")
    for message in dict.fromkeys(outcome.message for outcome in outcomes if outcome.status == "failed"):
        say(f"  {message}")
    if tally["failed"]:
        raise SceneSegError(f"{tally['failed']} of {count(len(jobs), 'scan')} failed. A rerun tries only those again.")


def _summary(outcome: Outcome) -> str:
    if outcome.status == "done":
        return f"{count(outcome.objects or 0, 'object')} in {outcome.folder}; assumed {outcome.message}"
    return f"skipped, as {outcome.folder} is up to date" if outcome.status == "skipped" else "failed"
