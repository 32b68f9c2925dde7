"""Weighing a scan's regions against a description.

Each thing that is said multiplies a region's belief by a factor from `DOUBT` to 1. No single remark can rule a region
out, as masks, names and speakers all make mistakes.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.special import expit

from sceneseg.pipeline.language import relations
from sceneseg.pipeline.language.colors import color_fit, white_point
from sceneseg.pipeline.language.layout import Layout, unit
from sceneseg.pipeline.language.parser import Description
from sceneseg.pipeline.language.phrases import Relation, Thing
from sceneseg.pipeline.language.relations import closeness

PRESENT = 0.2  # the chance from which a thing that is asked for by name alone counts as there
STATED = 0.01  # the same for a thing that the text says is there
DOUBT = 0.08  # what is left of a region's belief when a relation clearly fails
QUALITY_DOUBT = 0.2  # the same for a colour, size or place
SURE_NAME = 0.3  # an anchor whose name is this likely is taken to be there
_ANCHORS = 64  # the likeliest ones are tried
_PAIRED_ANCHORS = 12
_EXTREMES = {"largest": "large", "smallest": "small", "tallest": "tall", "shortest": "short", "longest": "long"}


def _soften(fit: np.ndarray, doubt: float) -> np.ndarray:
    return doubt + (1 - doubt) * fit


def _likeliest(weights: np.ndarray, count: int) -> np.ndarray:
    best = np.argsort(-weights, kind="stable")[:count]
    return best[weights[best] > 0.03]


def chance_of_rank(values: np.ndarray, peers: np.ndarray, blur: float, rank: int = 0) -> np.ndarray:
    """[R]: the chance that exactly `rank` others have a higher value, when each counts with the chance `peers` [R]."""
    counts = np.zeros((rank + 1, len(values)))
    counts[0] = 1
    for peer in _likeliest(peers, 4 * _ANCHORS):
        beaten = 0.95 * peers[peer] * expit((values[peer] - values) / blur)
        beaten[peer] = 0
        counts = counts * (1 - beaten) + np.vstack([np.zeros(len(values)), counts[:-1]]) * beaten
    return counts[rank]


class Resolver:
    """For one description. `named(nouns)` [R] is the chance that each region is one of the nouns.

    `looks(noun, words)` [R] is how much better the words fit each region than the noun alone does, as a logit.
    """

    def __init__(
        self,
        description: Description,
        layout: Layout,
        quality: np.ndarray,
        named: Callable[[list[str]], np.ndarray],
        looks: Callable[[str, list[str]], np.ndarray],
    ) -> None:
        self.description, self.layout, self.quality = description, layout, quality
        self.named, self.looks = named, looks

    def rank(self) -> list[tuple[int, float]]:
        """The regions that may be meant, best first, each with a score from 0 to 1."""
        target = self.description.target
        named, fit = self.named(target.nouns), self.fit(target)
        remarks = len(target.relations) + len(target.places) + bool(target.colors) + bool(target.sizes + target.looks)
        belief, usual_fit = named * self.quality * fit, fit ** (1 / max(remarks, 1))
        # The more that is said and fits, the less the name has to carry.
        likely = named >= PRESENT * 0.6 ** (remarks * usual_fit)
        if self.description.stated:
            likely |= (named >= STATED * 0.6 ** (remarks * usual_fit)) & (belief >= 0.3 * belief.max())
        found = [int(region) for region in np.argsort(-belief, kind="stable") if likely[region]]
        return [(region, float(belief[region] * usual_fit[found[0]] / fit[found[0]])) for region in found]

    def fit(self, thing: Thing) -> np.ndarray:
        """[R]: the product of the factors of all that is said about a thing, apart from its name."""
        prior = self.named(thing.nouns) * self.quality
        peers = prior / prior.max().clip(min=1e-9)
        fit = self._qualities(thing, peers)
        ranked = [relation for relation in thing.relations if relation.kind in ("nearest", "farthest")]
        for relation in thing.relations:
            if relation not in ranked:
                fit = fit * self._relation(relation, peers)
        # "The largest chair at the table" is the largest of those at the table.
        peers = np.minimum(1.5 * prior * fit / (prior * fit).max().clip(min=1e-9), 1)
        for relation in ranked:
            fit = fit * self._relation(relation, peers)
        for place in thing.places:
            fit = fit * _soften(self._place(place, peers, thing.rank), DOUBT)
        for tag, value in thing.denied:
            judges: dict[str, Callable] = {"color": self._color, "size": self._size, "place": self._place}
            fit = fit * _soften(1 - judges[tag](value, peers), DOUBT)
        return fit

    def _anchor(self, thing: Thing) -> tuple[np.ndarray, float]:
        """Each region's weight as that thing, the best having 1, and how sure it is that the thing was found at all."""
        named = self.named(thing.nouns)
        belief = named * np.sqrt(self.quality) * self.fit(thing)
        return belief / belief.max().clip(min=1e-9), min(float(named.max()) / SURE_NAME, 1.0)

    def _relation(self, relation: Relation, peers: np.ndarray) -> np.ndarray:
        layout, (weights, sure) = self.layout, zip(*map(self._anchor, relation.anchors), strict=True)
        fit = np.zeros(len(layout))
        if relation.kind == "between":
            first, second = (_likeliest(weights[end], _PAIRED_ANCHORS) for end in (0, -1))
            for a, b in product(first, second) if len(weights) > 1 else combinations(first, 2):
                found = weights[0][a] * weights[-1][b] * (a != b) * relations.between(layout, a, b)
                found[[a, b]] = 0
                fit = np.maximum(fit, found)
        else:
            for anchor in _likeliest(weights[0], _ANCHORS):
                found = weights[0][anchor] * self._towards(relation, anchor, peers)
                found[anchor] = 0
                fit = np.maximum(fit, found)
        return _soften(1 - fit if relation.denied else fit, DOUBT) ** (relation.weight * np.sqrt(min(sure)))

    def _towards(self, relation: Relation, anchor: int, peers: np.ndarray) -> np.ndarray:
        if relation.kind not in ("nearest", "farthest"):
            looking = self._looking if relation.kind in ("left", "right") else None
            return relations.fit(self.layout, relation.kind, anchor, looking)
        contact, others = self.layout.contact(anchor), np.where(np.arange(len(peers)) == anchor, 0, peers)
        distances = (contact.gap + contact.usual_gap) / 2
        return chance_of_rank(distances if relation.kind == "farthest" else -distances, others, 0.1)

    @cached_property
    def _looking(self) -> np.ndarray | None:
        """The speaker's line of sight [2], if they say what they face or where they stand."""
        layout, said = self.layout, self.description
        if (thing := said.facing or said.standing) is None:
            return None
        weights, sure = self._anchor(Thing(thing.nouns, thing.colors, thing.sizes))
        sight = (weights**2 * layout.measures.areas) @ layout.fronts * (-1 if said.facing else 1)
        return unit(sight) if sure > 0.5 and sight.any() else None

    def _qualities(self, thing: Thing, peers: np.ndarray) -> np.ndarray:
        fit = np.ones(len(self.layout))
        if thing.colors:  # of several colours, each may cover only a part
            fits = [self._color(color, peers, 0.5 / len(thing.colors)) for color in thing.colors]
            fit *= _soften(np.mean(fits, 0), QUALITY_DOUBT)
        for size in thing.sizes:
            fit *= _soften(self._size(size, peers), 2 * QUALITY_DOUBT)
        words = thing.looks + [size for size in thing.sizes if size in ("round", "square")]
        if words and np.count_nonzero(peers > 0.1) > 1:  # a new text is costly, and only ever chooses among several
            logits = self.looks(thing.nouns[0] if thing.nouns else "object", words)
            fit *= _soften(expit(1 + logits - np.average(logits, weights=peers + 1e-9)), QUALITY_DOUBT)
        return fit

    @cached_property
    def _colors(self) -> np.ndarray | None:
        """[R, PROBES, 3], with white as 1."""
        rgb = self.layout.surface.rgb
        return None if rgb is None else rgb[self.layout.probes] / white_point(rgb[:: len(rgb) // 5000 + 1])

    def _color(self, word: str, peers: np.ndarray, enough: float = 0.5) -> np.ndarray:
        if self._colors is None:
            return np.full(len(peers), 0.5)
        share = color_fit(self._colors, word).mean(1)
        return 0.8 * np.minimum(share / enough, 1) + 0.2 * share

    def _extent(self, word: str) -> np.ndarray:
        """[R]: a logarithm that grows as a word of size fits better."""
        length, width, height = np.log(self.layout.sizes.clip(min=0.03)).T
        bulk = (length + np.maximum(width, height) + np.log(self.layout.measures.areas)) / 4
        extents = {"large": bulk, "small": -bulk, "tall": height, "short": -height, "long": length}
        return (extents | {"thin": length - width}).get(word, width - length)

    def _size(self, word: str, peers: np.ndarray) -> np.ndarray:
        """A large chair is large for a chair."""
        extent = self._extent(word)
        return expit(1 + (extent - np.average(extent, weights=peers**2 + 1e-9)) / 0.15)

    def _place(self, place: str, peers: np.ndarray, rank: int = 0) -> np.ndarray:
        layout = self.layout
        plan = layout.centers[:, :2]
        if place == "corner":
            return closeness(layout.wall_gaps, 0.6).prod(1)
        if place == "middle":
            offset = np.linalg.norm(plan - layout.room_middles, axis=1)
            return closeness(offset, 2.0) * (1 - 0.7 * closeness(layout.wall_gaps.min(1), 0.4))
        if place == "central":
            middle = np.average(plan, 0, peers**2 + 1e-9)
            return _soften(chance_of_rank(-np.linalg.norm(plan - middle, axis=1), peers, 0.2), QUALITY_DOUBT)
        if place in ("leftmost", "rightmost"):
            sight = -(peers**2) @ layout.fronts if self._looking is None else self._looking
            across = plan @ relations.leftwards(sight) * (1 if place == "leftmost" else -1)
            return _soften(chance_of_rank(across, peers, 0.08, rank), QUALITY_DOUBT if self._looking is None else 0)
        if place in ("highest", "lowest"):
            heights = layout.centers[:, 2] - layout.measures.ground
            return chance_of_rank(heights if place == "highest" else -heights, peers, 0.08, rank)
        if place == "alone":
            near = [peers[p] * closeness(layout.contact(p).gap, 0.8) for p in _likeliest(peers, _ANCHORS)]
            for row, peer in zip(near, _likeliest(peers, _ANCHORS), strict=True):
                row[peer] = 0
            return 1 - np.max([np.zeros(len(peers)), *near], 0)
        if place in ("darkest", "lightest"):
            lightness = np.zeros(len(peers)) if self._colors is None else self._colors.mean((1, 2))
            return chance_of_rank(lightness if place == "lightest" else -lightness, peers, 0.03, rank)
        return chance_of_rank(self._extent(_EXTREMES[place]), peers, 0.04, rank)
