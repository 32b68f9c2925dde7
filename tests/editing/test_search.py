"""Searching labels by the names that a person gave."""

import pytest

from sceneseg.editing.search import _fit


@pytest.mark.parametrize(
    ("name", "asked", "fits"),
    [
        ("Chaise de bureau", "chaise", True),
        ("Anna's left chair", "Anna", True),
        ("Anna's left chair", "chairs", True),
        ("office chair", "chair", True),
        ("sofa", "furniture", True),
        ("flange", "flanges", True),
        ("table lamp", "table", False),
        ("Chaise de bureau", "chaise longue", False),
        ("towel", "trowel", False),
    ],
)
def test_a_name_is_found_by_its_words_and_its_kind(name, asked, fits):
    assert bool(_fit(name, asked)) == fits
