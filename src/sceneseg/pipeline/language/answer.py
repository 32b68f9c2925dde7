"""Answering a request from a catalog: which regions are returned, in which order and with which scores."""

from dataclasses import dataclass, field

import numpy as np

from sceneseg.pipeline.language.catalog import Catalog, Match
from sceneseg.pipeline.language.request import Request, Thing
from sceneseg.pipeline.language.resolver import Resolver

PRESENT = 0.35  # the score from which a thing that is asked for by name alone counts as there
ANOTHER = 0.6  # once one is there, others need this share of that
OUTSHONE = 0.3  # and, with nothing else to go by, this share of the best one's score
STATED = 0.01  # like `PRESENT`, for a thing that the text says is there
CORROBORATED = 0.5  # each remark that fits multiplies those thresholds by this
FITTING = 0.4  # the least mean fit of the remarks, where all that fit are wanted
EXCLUDED = 0.07  # the chance of a name from which "everything but" leaves a thing out
PROBABLY_ABSENT = 0.5  # the chance of there being no target from which a command's place or tool is given too
MISSED = 0.2  # the weight of a described thing's being none of the regions
USUAL_FIT = 0.7  # of a remark that is true


@dataclass(frozen=True)
class Answer:
    matches: list[Match] = field(default_factory=list)  # best first; `chance` is that of being a right answer
    notes: tuple[str, ...] = ()


def answer(request: Request, catalog: Catalog) -> Answer:
    if not request.targets:
        return Answer(notes=request.notes)
    resolver = Resolver(request, catalog)
    matches = [match for target in request.targets for match in _matches(target, request, resolver)]
    notes = [*request.notes, *resolver.notes]
    missing = 1 - sum(match.chance for match in matches)
    if request.fallback and missing > PROBABLY_ABSENT:
        instead = answer(request.fallback, catalog)
        matches += [match._replace(chance=missing * match.chance) for match in instead.matches]
        notes += instead.notes
    best: dict[int, Match] = {}
    for match in sorted(matches, key=lambda match: -match.chance):
        best.setdefault(match.region.id, match)
    return Answer(list(best.values()), tuple(dict.fromkeys(notes)))


def _matches(target: Thing, request: Request, resolver: Resolver) -> list[Match]:
    """A region's belief is its weight times its fit. Where one thing is described, the regions compete for it:

    score = belief / (sum of beliefs + MISSED * USUAL_FIT ** remarks)
    """
    named = resolver.named(target)
    if not named.any():
        return []
    remarks, fit, kept = target.remarks, resolver.fit(target), _kept(request, resolver)
    scores = resolver.scores(target)
    belief = scores.max() * resolver.weights(target) * fit * kept
    mean_fit = fit ** (1 / max(remarks, 1))
    relief = CORROBORATED ** (remarks * mean_fit)
    evidence = scores / max(target.nouns.values(), default=1) / relief
    listed = evidence >= PRESENT * (ANOTHER if evidence.max() >= PRESENT else 1)
    if target.nouns and not remarks:
        listed &= evidence >= OUTSHONE * evidence.max()
    if request.stated:
        listed |= (evidence >= STATED) & (belief >= 0.3 * belief.max())
    if not target.nouns and not resolver.is_anchored(target):  # "everything on the piano", with no piano
        return []
    if target.many or not target.nouns:
        listed &= mean_fit >= FITTING
    is_one = remarks and not target.many
    scores = belief / (belief.sum() + MISSED * USUAL_FIT**remarks) if is_one else scores * fit * kept
    order = [row for row in np.argsort(-scores, kind="stable") if listed[row] and kept[row]]
    if target.count is not None and len(order) < target.count:
        resolver.notes.append(f"Found {len(order)} of the {target.count} asked for.")
    return [
        Match(resolver.regions[row], resolver.name(target, row), float(scores[row]) * request.confidence)
        for row in order[: target.count]
    ]


def _kept(request: Request, resolver: Resolver) -> np.ndarray:
    """[R]: the chance that each region is none of the excluded things; 0 where it may well be one."""
    kept = np.ones(len(resolver.regions))
    for thing in request.excluded:
        named = resolver.named(thing)
        if not named.any():
            continue
        fits = resolver.fit(thing) ** (1 / max(thing.remarks, 1)) >= FITTING
        kept *= np.where(fits, (1 - named) * (named < EXCLUDED), 1)
    return kept
