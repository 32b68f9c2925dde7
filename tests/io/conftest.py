import pytest


@pytest.fixture(scope="module", autouse=True)
def _coarse_pictures():
    """Fewer and larger discs, as most of these tests save a preview that they never look at."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sceneseg.io.pictures.cloud._CELLS_ACROSS", 80)
        patch.setattr("sceneseg.io.pictures.preview._TALLEST", 300)
        yield
