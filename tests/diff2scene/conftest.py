import pytest
from captured import IDENTITY, room_surface, shots, write_flat
from tiny_image_model import write_image_model
from tiny_sam import write_sam

from sceneseg.geometry.visibility import Sights
from sceneseg.io.captures import load_photos


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    return write_flat(tmp_path_factory.mktemp("capture"), shots())


@pytest.fixture(scope="session")
def sights(capture):
    surface = room_surface()[0]
    return Sights(surface, load_photos(capture, IDENTITY, surface))


@pytest.fixture(scope="session")
def sam_folder(tmp_path_factory):
    return str(write_sam(tmp_path_factory.mktemp("sam")))


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory):
    return write_image_model(tmp_path_factory.mktemp("clip"), "clip")
