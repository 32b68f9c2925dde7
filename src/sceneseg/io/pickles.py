"""Reading the data in a pickle or a PyTorch checkpoint without running any of its code.

Research checkpoints hold trainer objects that `torch.load(weights_only=True)` refuses. Here nothing that the file
names is imported: tensors and arrays become NumPy arrays, and every other object becomes an inert `Unknown`.
"""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np

from sceneseg.io.checks import library, reading, truncated

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORED_TYPES = {
    "FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "BFloat16Storage": "<u2", "LongStorage": "<i8",
    "IntStorage": "<i4", "ShortStorage": "<i2", "CharStorage": "i1", "ByteStorage": "u1", "BoolStorage": "?",
}  # fmt: skip


class Unknown:
    """Stands for any class, function or object that is not plain data. It keeps nothing."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass

    def _ignore(self, *arguments: object) -> "Unknown":
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _Dtype:
    """Only plain types are ever handed to NumPy, which would take object arrays' bytes for pointers."""

    def __init__(self, code: str, *flags: object) -> None:
        self._code = str(code)
        self._order: Any = "="

    def __setstate__(self, state: tuple) -> None:
        self._order = state[1]

    def plain(self) -> np.dtype | None:
        return np.dtype(self._code).newbyteorder(self._order) if self._code[:1] in "biufSU" else None


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        *_, shape, stored, fortran, data = state
        if (dtype := _Dtype.plain(stored)) is not None:
            super().__setstate__((1, shape, dtype, fortran, data))


def _from_buffer(data: bytes, stored: _Dtype, shape: tuple[int, ...] = (), order: Any = "C") -> Any:
    dtype = _Dtype.plain(stored)
    return Unknown() if dtype is None else np.frombuffer(data, dtype).reshape(shape, order=order)[()]


def _tensor(storage: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *rest: object) -> Any:
    if not isinstance(storage, np.ndarray):
        return Unknown()
    size = storage.itemsize  # NumPy checks that the view stays inside its buffer
    return np.ndarray(shape, storage.dtype, storage.data, offset * size, [step * size for step in strides])


_DATA = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin1"),
    "__builtin__.bytes": lambda: b"",
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": lambda *arguments: _Array(0),
    "numpy.core.multiarray.scalar": lambda stored, data: _from_buffer(data, stored),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda data, *rest: data,
    "torch.storage._load_from_bytes": lambda data: _read_stream(io.BytesIO(data), len(data)),
    **{f"torch.{name}": code for name, code in _STORED_TYPES.items()},
}


class _Reader(pickle.Unpickler):
    """Tensors' storages are set aside as they are named, and filled once the pickle has been read."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, tuple[np.ndarray, np.dtype]] = {}
        self._bytes_left = size

    def find_class(self, module: str, name: str) -> Any:
        return _DATA.get(f"{module}.{name}".replace("numpy._core", "numpy.core"), Unknown)

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] != "storage" or pid[1] not in _STORED_TYPES.values():
            return Unknown  # the old format names a module's class this way
        _, code, key, _, count, *_ = pid
        if key not in self.storages:
            self._bytes_left -= count * np.dtype(code).itemsize
            if self._bytes_left < 0:
                raise truncated("its tensors are larger than it is")
            self.storages[key] = np.zeros(count, "f4" if code == "<u2" else code), np.dtype(code)
        return self.storages[key][0]

    def fill(self, key: str, file: IO[bytes]) -> None:
        storage, dtype = self.storages.pop(key)
        values = np.frombuffer(file.read(len(storage) * dtype.itemsize), dtype, len(storage))
        storage[:] = values if dtype == storage.dtype else (values.astype("u4") << 16).view("f4")


def _read_archive(archive: zipfile.ZipFile) -> Any:
    [name] = (name for name in archive.namelist() if name.endswith("/data.pkl") and name.count("/") == 1)
    reader = _Reader(io.BytesIO(archive.read(name)), sum(member.file_size for member in archive.infolist()))
    content = reader.load()
    for key in list(reader.storages):
        with archive.open(f"{name.removesuffix('.pkl')}/{key}") as member:
            reader.fill(key, member)
    return content


def _read_stream(file: IO[bytes], size: int) -> Any:
    """A plain pickle, or PyTorch's format before 1.6: five pickles, then each storage after its length."""
    first = _Reader(file, size).load()
    if not (isinstance(first, int) and first == _LEGACY_MAGIC):
        return first
    readers, parts = [], []
    for _ in ("version", "system", "content", "keys"):
        readers.append(_Reader(file, size))
        parts.append(readers[-1].load())
    for key in parts[3]:
        file.read(8)
        readers[2].fill(key, file)
    return parts[2]


def load_data(path: Path) -> Any:
    """The content of a pickle, a `torch.save` file or a safetensors file."""
    with reading(path), path.open("rb") as file, library("a PyTorch checkpoint or a pickle"):
        if path.suffix == ".safetensors":
            from safetensors.numpy import load_file

            return load_file(path)
        if file.peek(2)[:2] != b"PK":
            return _read_stream(file, path.stat().st_size)
        with zipfile.ZipFile(file) as archive:
            return _read_archive(archive)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """A checkpoint's tensors by name, from under `state_dict` or `model` if it has either, without `module.`."""
    content = load_data(path)
    for key in ("state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    named = content.items() if isinstance(content, dict) else ()
    return {
        str(key).removeprefix("module."): np.asarray(value) for key, value in named if isinstance(value, np.ndarray)
    }
