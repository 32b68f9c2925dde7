"""Weighing a scan's regions against what a request says of each thing.

Each remark multiplies a region's belief by a factor from `DOUBT` to 1. No single remark can rule a region out, as
masks, names and speakers all make mistakes.
"""

from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.special import expit

from sceneseg.pipeline.language import relations
from sceneseg.pipeline.language.catalog import Catalog, Match
from sceneseg.pipeline.language.colors import color_fit, white_point
from sceneseg.pipeline.language.layout import Layout, unit
from sceneseg.pipeline.language.relations import closeness
from sceneseg.pipeline.language.request import Relation, Request, Thing
from sceneseg.pipeline.language.tags import COLORS, RANKING, SIZES

DOUBT = 0.08  # what is left of a region's belief when a relation clearly fails
QUALITY_DOUBT = 0.2  # the same for a colour, size or place
OUTLINE = 0.35  # the power of a region's quality in its score: a rough mask still shows where a thing is
SHARPNESS = 1.75  # people speak of clear examples of a kind, so doubtful ones count for less than their score
SURE_NAME = 0.5  # an anchor whose name is this likely is taken to be there
FAINT_NAME = 0.2  # one whose name is less likely is reported as not found
_ANCHORS = 256  # the likeliest ones are tried
_PAIRED_ANCHORS = 12
_EXTREMES = {"largest": "large", "smallest": "small", "tallest": "tall", "shortest": "short", "longest": "long"}


def _soften(fit: np.ndarray, doubt: float) -> np.ndarray:
    return doubt + (1 - doubt) * fit


def _likeliest(weights: np.ndarray, count: int) -> np.ndarray:
    best = np.argsort(-weights, kind="stable")[:count]
    return best[weights[best] > 0.03]


def _relative(weights: np.ndarray) -> np.ndarray:
    return weights / weights.max().clip(min=1e-9)


def chances_of_counts(events: np.ndarray, most: int) -> np.ndarray:
    """[most + 1, R]: the chance that exactly 0, 1, ... of E independent events happen, from their chances [E, R]."""
    counts = np.zeros((most + 1, events.shape[1]))
    counts[0] = 1
    for happens in events:
        counts[1:] = counts[1:] * (1 - happens) + counts[:-1] * happens
        counts[0] *= 1 - happens
    return counts


def chance_of_rank(values: np.ndarray, peers: np.ndarray, blur: float, ranks: range = range(1)) -> np.ndarray:
    """[R]: the chance that the number of others with a higher value is in `ranks`. Each counts with chance `peers`."""
    rivals = _likeliest(peers, _ANCHORS)
    beaten = 0.95 * peers[rivals, None] * expit((values[rivals, None] - values) / blur)
    beaten[np.arange(len(rivals)), rivals] = 0
    return chances_of_counts(beaten, min(ranks.stop - 1, len(rivals)))[ranks.start :].sum(0)


def chance_of_extreme(values: np.ndarray, peers: np.ndarray, blur: float, ranks: range) -> np.ndarray:
    """`chance_of_rank` for a superlative, which implies a lesser peer: "the smaller shelf" is one of several.

    The best fit is scaled to 1, so a thing that has no peers loses nothing.
    """
    fit = chance_of_rank(values, peers, blur, ranks)
    if ranks != range(1):
        return fit
    is_last = chance_of_rank(-values, peers, blur)
    fit *= _soften(1 - is_last, QUALITY_DOUBT)
    return (fit / fit[_likeliest(peers, _ANCHORS)].max(initial=1e-6)).clip(max=1)


def _ranks(thing: Thing) -> range:
    """Where "the second", or "the three largest", stand among their kind."""
    return range(thing.rank, thing.rank + max(thing.count or 1, 1))


class Resolver:
    """For one request, over the R regions that any of its things may be."""

    def __init__(self, request: Request, catalog: Catalog) -> None:
        self.request, self.catalog = request, catalog
        self.notes: list[str] = []
        self._matches = {thing: self._look_up(thing) for thing in request.things()}
        by_id = {region: match.region for matches in self._matches.values() for region, match in matches.items()}
        self.regions = [by_id[region] for region in sorted(by_id)]
        self.quality = np.array([region.quality for region in self.regions])

    def _look_up(self, thing: Thing) -> dict[int, Match]:
        """By region id, the likeliest of a thing's names."""
        if not thing.nouns:
            return {match.region.id: match for match in self.catalog.everything()}
        best: dict[int, Match] = {}
        wanted = thing in self.request.targets and len(thing.nouns) == 1
        for noun, weight in thing.nouns.items():
            for match in self.catalog.rooms(noun) if thing.is_room else self.catalog.named(noun, wanted=wanted):
                if match.region.id not in best or weight * match.chance > best[match.region.id].chance:
                    best[match.region.id] = match._replace(chance=weight * match.chance)
        return best

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.catalog, self.regions)

    def named(self, thing: Thing) -> np.ndarray:
        """[R]: the chance that each region has the thing's name."""
        matches = self._matches[thing]
        return np.array([matches[region.id].chance if region.id in matches else 0 for region in self.regions], float)

    def scores(self, thing: Thing) -> np.ndarray:
        """[R]: the chance that each region lies on a thing of that name, even if its outline is poor."""
        return self.named(thing) * self.quality**OUTLINE

    def weights(self, thing: Thing) -> np.ndarray:
        """[R]: how far each region counts as such a thing, the likeliest counting 1."""
        return _relative(self.scores(thing)) ** SHARPNESS

    def name(self, thing: Thing, row: int) -> str:
        return self._matches[thing][self.regions[row].id].name

    def _is_found(self, thing: Thing) -> bool:
        return any(match.chance >= FAINT_NAME for match in self._matches[thing].values())

    def is_anchored(self, thing: Thing) -> bool:
        """Whether all the things that are said to place it were found."""
        return all(self._is_found(anchor) for each in thing.relations if not each.denied for anchor in each.anchors)

    def fit(self, thing: Thing) -> np.ndarray:
        """[R]: the product of the factors of all that is said about a thing, apart from its name."""
        prior = self.weights(thing)
        if not thing.remarks or not prior.any():
            return np.ones(len(prior))
        fit = self._qualities(thing, prior)
        ranked = [relation for relation in thing.relations if relation.kind in RANKING]
        for relation in thing.relations:
            if relation not in ranked:
                fit = fit * self._relation(relation, prior, _ranks(thing))
        # "The largest chair at the table" is the largest of those at the table.
        peers = np.minimum(1.5 * _relative(prior * fit), 1)
        for relation in ranked:
            fit = fit * self._relation(relation, peers, _ranks(thing))
        for place in thing.places:
            fit = fit * _soften(self._place(place, peers, _ranks(thing)), DOUBT)
        for word in thing.denied:
            fit = fit * _soften(1 - self._quality(word, peers), DOUBT)
        return fit

    def _quality(self, word: str, peers: np.ndarray) -> np.ndarray:
        if word in COLORS:
            return self._color(word)
        return self._size(word, peers) if word in SIZES else self._place(word, peers, range(1))

    def _anchor(self, thing: Thing) -> tuple[np.ndarray, float]:
        """Each region's weight as that thing, the best having 1, and how sure it is that the thing was found at all."""
        if not self._is_found(thing):
            self.notes.append(f"Found no {' or '.join(thing.nouns) or 'object'} to go by.")
        named = self.named(thing)
        return _relative(self.weights(thing) * self.fit(thing)), min(float(named.max()) / SURE_NAME, 1.0)

    def _relation(self, relation: Relation, peers: np.ndarray, ranks: range) -> np.ndarray:
        weights, sure = zip(*map(self._anchor, relation.anchors), strict=True)
        if relation.kind == "between":
            fit = self._between(weights)
        else:
            anchors = _likeliest(weights[0], _ANCHORS)
            fits = np.zeros((len(anchors), len(peers)))
            for row, anchor in enumerate(anchors):
                fits[row] = weights[0][anchor] * self._towards(relation.kind, anchor, peers, ranks)
                fits[row, self.layout.same_as(anchor)] = 0
            fit = fits.max(0, initial=0)
            if (count := relation.anchors[0].count) and relation.kind not in RANKING:
                chances = chances_of_counts(expit((fits - 0.45) / 0.08), min(count, len(anchors)) + 2)
                fit = fit * _soften(chances[min(count, len(anchors))] / chances.max(0).clip(min=0.1), QUALITY_DOUBT)
        return _soften(1 - fit if relation.denied else fit, DOUBT) ** (relation.weight * np.sqrt(min(sure)))

    def _between(self, weights: tuple[np.ndarray, ...]) -> np.ndarray:
        """With two anchors, one of each; with one ("between two chairs"), any two of it."""
        first, second = (_likeliest(weights[end], _PAIRED_ANCHORS) for end in (0, -1))
        fit = np.zeros(len(self.regions))
        for a, b in product(first, second) if len(weights) > 1 else combinations(first, 2):
            found = weights[0][a] * weights[-1][b] * (a != b) * relations.between(self.layout, a, b)
            found[[a, b]] = 0
            fit = np.maximum(fit, found)
        return fit

    def _towards(self, kind: str, anchor: int, peers: np.ndarray, ranks: range) -> np.ndarray:
        if kind not in RANKING:
            return relations.fit(self.layout, kind, anchor, self._looking if kind in ("left", "right") else None)
        contact, others = self.layout.contact(anchor), np.where(self.layout.same_as(anchor), 0, peers)
        distances = (contact.gap + contact.usual_gap) / 2
        return chance_of_extreme(distances if kind == "farthest" else -distances, others, 0.1, ranks)

    @cached_property
    def _looking(self) -> np.ndarray | None:
        """The speaker's line of sight [2], if they say what they face or where they stand."""
        layout, said = self.layout, self.request
        if (thing := said.facing or said.standing) is None:
            return None
        peers = self.weights(thing)
        weights = _relative(peers * self._qualities(thing, peers))
        sight = (weights**2 * layout.measures.areas) @ layout.open_sides * (-1 if said.facing else 1)
        if self._is_found(thing) and sight.any():
            return unit(sight)
        self.notes.append(f"Found no {' or '.join(thing.nouns) or 'object'} to take a point of view from.")
        return None

    def _qualities(self, thing: Thing, peers: np.ndarray) -> np.ndarray:
        fit = np.ones(len(self.regions))
        if thing.colors:  # of several colours, each may cover only a part
            fits = [self._color(color, 0.5 / len(thing.colors)) for color in thing.colors]
            fit *= _soften(np.mean(fits, 0), QUALITY_DOUBT)
        for size in thing.sizes:
            fit *= _soften(self._size(size, peers), 2 * QUALITY_DOUBT)
        if words := thing.looks + [size for size in thing.sizes if size in ("round", "square")]:
            fit *= _soften(self._looks(thing, words, peers), QUALITY_DOUBT)
        return fit

    def _looks(self, thing: Thing, words: list[str], peers: np.ndarray) -> np.ndarray:
        """The image model only tells which of several regions fits the words better, not whether one does."""
        rows, fit = np.flatnonzero(peers > 0.02), np.full(len(peers), expit(1))
        noun, regions = next(iter(thing.nouns), "object"), [self.regions[row] for row in rows]
        logits = self.catalog.looks(regions, noun, words) if np.count_nonzero(peers > 0.1) > 1 else None
        if logits is not None:
            fit[rows] = expit(1 + logits - np.average(logits, weights=peers[rows]))
        elif thing.looks:
            self.notes.append(f"Not checked: {', '.join(map(repr, thing.looks))}.")
        return fit

    @cached_property
    def _colors(self) -> np.ndarray | None:
        """[R, PROBES, 3], with white as 1."""
        rgb = self.layout.surface.rgb
        if rgb is None:
            self.notes.append("The scan has no colours to go by.")
            return None
        return rgb[self.layout.probes] / white_point(rgb[:: len(rgb) // 5000 + 1])

    def _color(self, word: str, enough: float = 0.5) -> np.ndarray:
        if self._colors is None:
            return np.full(len(self.regions), 0.5)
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

    def _from_side(self, leftwards: int, peers: np.ndarray, ranks: range) -> np.ndarray:
        """Without a point of view, a thing is counted among all its peers or in its own row, from the open side."""
        plan, sides = self.layout.centers[:, :2], self.layout.open_sides
        sight = -(peers**2) @ sides if self._looking is None else self._looking
        fit = chance_of_extreme(plan @ relations.leftwards(sight) * leftwards, peers, 0.08, ranks)
        if self._looking is not None:
            return fit
        if ranks.start:
            likeliest = _likeliest(peers, _PAIRED_ANCHORS)
            for peer in likeliest:
                row, left = relations.row_through(self.layout, peer, likeliest, peers)
                fit[peer] = (fit[peer] + 2 * chance_of_rank(plan @ left * leftwards, row, 0.08, ranks)[peer]) / 3
        return _soften(fit, QUALITY_DOUBT)

    def _place(self, place: str, peers: np.ndarray, ranks: range) -> np.ndarray:
        layout = self.layout
        plan = layout.centers[:, :2]
        if place == "corner":
            return closeness(layout.wall_gaps, 0.6).prod(1)
        if place == "middle":
            offset = np.linalg.norm(plan - layout.room_middles, axis=1)
            return closeness(offset, 2.0) * (1 - 0.7 * closeness(layout.wall_gaps.min(1), 0.4))
        if place == "central":
            middle = np.average(plan, 0, peers**2 + 1e-9)
            nearest = chance_of_rank(-np.linalg.norm(plan - middle, axis=1), peers, 0.2)
            return _soften((nearest + self._between((peers,))) / 2, QUALITY_DOUBT)
        if place == "outermost" and ranks.start:
            return np.maximum(self._from_side(1, peers, ranks), self._from_side(-1, peers, ranks))
        if place == "outermost":
            offsets = plan - np.average(plan, 0, peers**2 + 1e-9)
            along = offsets @ np.linalg.eigh((offsets.T * peers**2) @ offsets)[1][:, -1]
            return np.maximum(chance_of_rank(along, peers, 0.1), chance_of_rank(-along, peers, 0.1))
        if place in ("leftmost", "rightmost"):
            return self._from_side(1 if place == "leftmost" else -1, peers, ranks)
        if place in ("highest", "lowest"):
            heights = layout.centers[:, 2] - layout.measures.ground
            return chance_of_extreme(heights if place == "highest" else -heights, peers, 0.08, ranks)
        if place == "alone":
            near = [peers[p] * closeness(layout.contact(p).gap, 0.8) for p in _likeliest(peers, _ANCHORS)]
            for row, peer in zip(near, _likeliest(peers, _ANCHORS), strict=True):
                row[peer] = 0
            return 1 - np.max([np.zeros(len(peers)), *near], 0)
        if place in ("darkest", "lightest"):
            lightness = np.zeros(len(peers)) if self._colors is None else self._colors.mean((1, 2))
            return chance_of_extreme(lightness if place == "lightest" else -lightness, peers, 0.03, ranks)
        return chance_of_extreme(self._extent(_EXTREMES[place]), peers, 0.04, ranks)
