import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sceneseg.core import cache
from sceneseg.core.files import atomic_path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENESEG_CACHE", str(tmp_path))
    return tmp_path


def test_keys_follow_content():
    values = np.arange(6)
    assert cache.content_key(values[::2], "a") == cache.content_key(np.array([0, 2, 4]), "a")
    variants = [(values,), (values.reshape(2, 3),), (values.view(np.float64),), ("ab", "c"), ("a", "bc"), (None,), ()]
    assert len({cache.content_key(*parts) for parts in variants}) == len(variants)


def test_a_damaged_entry_is_a_miss(folder):
    cache.store("kind", "key", {"values": np.arange(1000)})
    assert cache.load("kind", "key")["values"].sum() == 499_500
    [path] = folder.rglob("*.npz")
    path.write_bytes(path.read_bytes()[:500])
    assert cache.load("kind", "key") is None


def test_the_least_recently_used_entry_goes_first(folder, monkeypatch):
    monkeypatch.setenv("SCENESEG_CACHE_GB", "2.5e-4")
    entry = {"values": np.zeros(100_000, np.uint8)}
    for age, key in enumerate("ab"):
        cache.store("kind", key, entry)
        os.utime(next(folder.rglob(f"kind-{key}.npz")), (age, age))
    cache.load("kind", "a")
    cache.store("kind", "c", entry)
    assert [key for key in "abc" if cache.load("kind", key)] == ["a", "c"]


def test_a_full_disk_leaves_no_trace(folder, monkeypatch):
    def full(path, **arrays):
        path.write_bytes(b"part")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    cache.store("kind", "key", {"values": np.arange(3)})
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_readers_never_see_half_an_entry():
    def store_and_load(number):
        cache.store("kind", "key", {"values": np.full(50_000, number)})
        return len(np.unique(cache.load("kind", "key")["values"]))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(store_and_load, range(24))) == {1}


def test_a_failed_write_keeps_the_old_file(folder):
    path = folder / "labels.txt"
    path.write_text("old")
    with pytest.raises(RuntimeError), atomic_path(path) as temporary:
        temporary.write_text("new")
        raise RuntimeError
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("labels.txt", "old")]
