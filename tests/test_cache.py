import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sceneseg import SceneSegError
from sceneseg.core import cache
from sceneseg.core.files import atomic_path
from sceneseg.core.parallel import thread_count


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
    def full(path, content):
        path.write_text("part")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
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


def test_any_flipped_bit_is_a_miss(folder):
    cache.store("kind", "key", {"values": np.arange(3)})
    [path] = folder.rglob("*.npz")
    content = path.read_bytes()
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        assert cache.load("kind", "key") is None


@pytest.mark.parametrize(("given", "size"), [("4", 4e9), ("4GB", 4e9), (" 0.5 gb", 5e8), ("500M", 5e8), ("", 4e9)])
def test_the_limit_may_have_a_unit(given, size, monkeypatch):
    monkeypatch.setenv("SCENESEG_CACHE_GB", given)
    assert cache.size_limit() == size


@pytest.mark.parametrize("given", ["lots", "-1", "nan", "1,5"])
def test_a_limit_that_is_no_size_is_named(given, monkeypatch):
    monkeypatch.setenv("SCENESEG_CACHE_GB", given)
    with pytest.raises(SceneSegError, match="SCENESEG_CACHE_GB"):
        cache.store("kind", "key", {})


def test_the_next_write_removes_what_a_killed_one_left(folder):
    path = folder / "state[1].pt"
    killed = "with atomic_path(Path(sys.argv[1])) as file: file.write_text('half'); os._exit(1)"
    imports = "import os, sys; from pathlib import Path; from sceneseg.core.files import atomic_path"
    subprocess.run([sys.executable, "-c", f"{imports}\n{killed}", path], check=False)
    assert len(list(folder.iterdir())) == 1
    with atomic_path(path) as temporary:
        temporary.write_text("whole")
    assert list(folder.iterdir()) == [path]


@pytest.mark.parametrize("writable", [True, False])
def test_kernels_run_from_a_read_only_install_and_home(folder, writable):
    """Files stand where numba would make its folders, which stops even root."""
    for name in ("__pycache__", "home"):
        (folder / name).touch()
    kernel = "from sceneseg.core.jit import njit\n@njit(cache=True)\ndef one(): return 1\nprint(one())"
    (folder / "kernel.py").write_text(kernel)
    places = {"HOME": folder / "home", "XDG_CACHE_HOME": folder / "home", "NUMBA_CACHE_DIR": ""}
    places["SCENESEG_CACHE"] = folder / ("cache" if writable else "home")
    environment = os.environ | {name: str(place) for name, place in places.items()}
    assert subprocess.check_output([sys.executable, folder / "kernel.py"], env=environment).strip() == b"1"
    assert any(folder.glob("cache/numba/*/*.nbi")) == writable


@pytest.mark.parametrize("value", ["0", "auto", "-1"])
def test_a_thread_count_that_is_none_is_passed_over(value, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = thread_count()
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == cores
