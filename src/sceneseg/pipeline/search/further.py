"""Looking beyond the listed objects: at the network's other masks, and at patches of the surface that resemble a name.

Flat things and parts are in no object, or share one with what carries them.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from sceneseg.core.segments import Segments
from sceneseg.core.surface import Surface
from sceneseg.core.vocabulary import KNOWN, canonical
from sceneseg.geometry.measures import contacts, measure
from sceneseg.pipeline.language.catalog import Match, Region, masks_of
from sceneseg.pipeline.naming import Namer
from sceneseg.pipeline.naming.labelling import LEAST_POINTS

PROMISING = 0.15  # the peak of relevance from which further places are tried, which loads the image model
LEAST_RELEVANCE = 0.04  # of a place that is considered at all
MASKS = 8  # of the network's are tried
PEAKS = 6  # of the relevance are grown into patches
LEVELS = (0.6, 0.25)  # shares of its peak's relevance at which a patch ends
PATCH_QUALITY = (0.29, 0.32)  # the chance that a patch of each level is one whole thing
CLOSE_LOOKS = 4  # places get views of their own
WORTH_A_LOOK = 0.1  # the least score of such a place
NOT_THE_WHOLE = 0.7  # the chance that "door handle" or "shelf unit" does not mean the door or the shelf
LISTED_FAVOR = 1.3  # the best of many further places is partly so by luck
SAME_PLACE = 0.8  # the IoU from which two masks are one place


def search_further(
    namer: Namer, name: str, listed: Sequence[Match], candidates: Callable[[], Segments], first_id: int
) -> list[Match]:
    """`listed` and the further places, with the chance of `name` at each. New regions get ids from `first_id` up."""
    surface, relevance = namer.surface, namer.relevance(name)
    matches = list(listed)
    if relevance.max() >= PROMISING:
        places = relevant_patches(surface, relevance, first_id)
        places = relevant_masks(surface, relevance, candidates(), first_id + len(LEVELS) * len(relevance)) + places
        places = [place for place in places if surface.sizes[place.members].sum() >= LEAST_POINTS]
        places = _distinct(places, [match.region for match in listed], surface)
        chances = namer.name_probabilities(masks_of(places, surface), [name])[:, 0].tolist() if places else []
        matches += [Match(region, name, chance) for region, chance in zip(places, chances, strict=True)]
    shares = _chances_as_part(namer, name, [match.region for match in matches])
    ranked = sorted(zip(matches, shares.tolist(), strict=True), key=lambda pair: -pair[0].score * pair[1])
    matches = [match for match, _ in ranked]
    different = {match.region for match in _without_repeats(matches, first_id, surface) if match.score >= WORTH_A_LOOK}
    rows = [row for row, match in enumerate(matches) if match.region in different][:CLOSE_LOOKS]
    if rows:
        masks = masks_of([matches[row].region for row in rows], surface)
        for row, chance in zip(rows, namer.name_probabilities(masks, [name], close=True)[:, 0].tolist(), strict=True):
            matches[row] = matches[row]._replace(chance=chance)
    matches = [match._replace(chance=match.chance * share) for match, (_, share) in zip(matches, ranked, strict=True)]
    return _without_repeats(matches, first_id, surface)


def _chances_as_part(namer: Namer, name: str, regions: list[Region]) -> np.ndarray:
    """[R] factors: a door looks like "door handle" to the image model, but a region that is a whole door is none."""
    whole = canonical(name.rpartition(" ")[0])
    if name in KNOWN or whole not in KNOWN or not regions or not len(namer.objects):
        return np.ones(len(regions))
    objects, areas = namer.objects.masks, measure(namer.surface).areas
    covered = ((masks_of(regions, namer.surface) * areas) @ objects.T) / (objects @ areas)
    is_whole = sparse.csr_array(covered) @ namer.object_probabilities([whole])[:, 0]
    return 1 - NOT_THE_WHOLE * is_whole.clip(max=1)


def _without_repeats(matches: list[Match], first_id: int, surface: Surface) -> list[Match]:
    """Of matches that share over half of the smaller one, the best. A listed object wins unless it is much worse."""
    matches = sorted(matches, key=lambda match: -match.score * (LISTED_FAVOR if match.region.id < first_id else 1))
    masks, areas = masks_of([match.region for match in matches], surface), measure(surface).areas
    shared, own = sparse.coo_array((masks * areas) @ masks.T), masks @ areas
    repeats = (shared.col < shared.row) & (2 * shared.data > np.minimum(own[shared.row], own[shared.col]))
    kept = np.ones(len(matches), bool)
    for later, earlier in sorted(zip(shared.row[repeats], shared.col[repeats], strict=True)):
        kept[later] &= not kept[earlier]
    return [match for match, keep in zip(matches, kept, strict=True) if keep]


def relevant_masks(surface: Surface, relevance: np.ndarray, candidates: Segments, first_id: int) -> list[Region]:
    """The `candidates` with the highest product of quality and mean `relevance` [M]. Ids follow their order."""
    areas = measure(surface).areas
    means = candidates.masks @ (areas * relevance) / (candidates.masks @ areas).clip(min=1e-9)
    best = np.argsort(-means * np.sqrt(candidates.scores), kind="stable")[:MASKS]
    best = best[means[best] >= LEAST_RELEVANCE].tolist()
    return [Region(first_id + row, candidates.members(row), float(candidates.scores[row])) for row in best]


def relevant_patches(surface: Surface, relevance: np.ndarray, first_id: int) -> list[Region]:
    """Touching superpoints around the highest peaks of `relevance` [M]. They take `len(LEVELS) * M` ids."""
    from scipy.sparse.csgraph import connected_components

    left, patches = relevance.copy(), []
    for _ in range(PEAKS):
        peak = int(left.argmax())
        if left[peak] < LEAST_RELEVANCE:
            break
        for number, level in enumerate(LEVELS):
            high = np.flatnonzero(left >= level * left[peak])
            parts = connected_components(contacts(surface)[high][:, high], directed=False)[1]
            members = high[parts == parts[np.searchsorted(high, peak)]]
            patches.append(Region(first_id + len(LEVELS) * peak + number, members, PATCH_QUALITY[number]))
        left[members] = 0
    return patches


def _distinct(places: list[Region], objects: list[Region], surface: Surface) -> list[Region]:
    """The places that are neither one of `objects` nor an earlier place."""
    masks = masks_of(objects + places, surface)
    weighted = sparse.csr_array(masks * measure(surface).areas)
    shared, areas = (weighted[len(objects) :] @ masks.T).toarray(), weighted.sum(1)
    is_same = shared > SAME_PLACE * (areas[len(objects) :, None] + areas - shared)
    return [place for row, place in enumerate(places) if not is_same[row, : len(objects) + row].any()]
