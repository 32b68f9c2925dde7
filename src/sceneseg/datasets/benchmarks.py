"""The label sets of ScanNet (Dai et al. 2017), ScanNet200 (Rozenberszki et al. 2022) and S3DIS (Armeni et al. 2016)."""

from collections.abc import Sequence

from sceneseg.core.errors import SceneSegError
from sceneseg.core.vocabulary import SCANNET20, SCANNET200, VOCABULARIES
from sceneseg.datasets.dataset import LabelSet


def _numbers(text: str) -> tuple[int, ...]:
    spans = [[int(end) for end in word.split("-")] for word in text.split()]
    return tuple(number for span in spans for number in range(span[0], span[-1] + 1))


# By the `id` column of ScanNet's label table. The base classes are Open3DIS's (Nguyen et al. 2024).
_HEAD = _numbers("""
    1-11 13-19 21-24 26-29 31-36 38 40 41 42 48 51 52 55-58 62 69-72 74 75 78 86 89 96 97 99 110 125 128 159 161 540
    1163 1164 1165 1171
""")
_COMMON = _numbers("""
    39 44-47 49 50 54 59 63-68 73 76 77 80 82 84 87 90 93 95 98 101 104-107 116 120 121 122 131 132 134 136 139 140
    141 154 156 165 177 188 191 193 213 214 250 276 283 323 342 609 748 1156 1166-1169 1173 1178 1183 1189 1191
""")
_TAIL = _numbers("""
    79 88 100 102 103 112 115 118 130 138 145 148 155 157 163 166 168 169 170 180 185 195 202 208 221 229 230 232 233
    242 261 264 286 300 304 312 325 331 356 370 392 395 399 408 417 488 562 570 572 581 776 1170 1172 1174 1175 1176
    1179-1182 1184-1188 1190
""")
_BASE = _numbers("""
    2 4-11 14-18 21 23 24 27 29 35 36 41 42 44 45 55 57 67 68 74 75 86 98 99 116 120 128 159 165 188 191 213 221 276
    417 1156 1165 1167 1173 1184 1191
""")
_IDS = tuple(sorted(_HEAD + _COMMON + _TAIL))

NYU40_CLASSES = 40
LABELS_20 = LabelSet(SCANNET20, _numbers("1-12 14 16 24 28 33 34 36 39"))  # NYU40 ids
LABELS_200 = LabelSet(SCANNET200, _IDS)
SCANNET = LABELS_20, LABELS_200
S3DIS = LabelSet(VOCABULARIES["s3dis"])

# Indices into SCANNET200. Wall and floor are neither base nor novel.
GROUPS_200 = {
    name: [_IDS.index(number) for number in numbers]
    for name, numbers in {
        "head": _HEAD,
        "common": _COMMON,
        "tail": _TAIL,
        "base": _BASE,
        "novel": sorted(set(_IDS) - {1, 3, *_BASE}),
    }.items()
}


def choose_labels(classes: Sequence[str] | None, layout: str, *offered: LabelSet) -> LabelSet:
    """The label set, among those that a layout offers, whose `classes` were asked for; by default the first."""
    for labels in offered:
        if classes is None or tuple(classes) == labels.classes:
            return labels
    names = [name for name, labels in (("scannet20", LABELS_20), ("scannet200", LABELS_200)) if labels in offered]
    advice = f"Give {' or '.join(names)}, or leave it out." if names else "Leave it out."
    raise SceneSegError(f"classes: this {layout} data is not labelled with those classes. {advice}")
