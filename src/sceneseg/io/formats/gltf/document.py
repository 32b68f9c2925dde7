"""A glTF file's JSON, and the arrays behind its accessors, whether plain, sparse, quantised or compressed."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from sceneseg.core.errors import require
from sceneseg.io.checks import FormatError, check_count, truncated
from sceneseg.io.mesh import find_beside

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
DRACO = "KHR_draco_mesh_compression"
_READ = (*_MESHOPT, DRACO, "KHR_mesh_quantization", "EXT_mesh_gpu_instancing", "KHR_node_visibility", "CESIUM_RTC",
         "KHR_gaussian_splatting")  # fmt: skip
_OF_APPEARANCE = ("_materials_", "_texture_", "_lights_", "_techniques_")  # these cannot move a vertex
_MESHOPT_RATIO = 2000  # more than its codecs can reach


def extension(owner: dict, *names: str) -> dict:
    """The first of these extensions that `owner` has; empty if none."""
    return next((owner["extensions"][name] for name in names if name in owner.get("extensions", ())), {})


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = path.read_bytes()
        text, self._chunk = _split_glb(content) if path.suffix.lower() == ".glb" else (content, memoryview(b""))
        self.json: dict[str, Any] = json.loads(text.rstrip(b"\0 ").decode("utf-8-sig", "replace"))
        if str(self.json.get("asset", {}).get("version", "2")).startswith("1"):
            raise FormatError("it is glTF 1.0. Export it as glTF 2.0.")
        for name in self.json.get("extensionsRequired", ()):
            if name not in _READ and not any(word in name for word in _OF_APPEARANCE):
                raise FormatError(f"it needs the glTF extension {name!r}, which is not supported. Export it without.")
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}

    def resource(self, uri: str) -> bytes | None:
        """The bytes in a data URI, or of a file in the scan's folder or below."""
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = find_beside(self.path, unquote(uri)) or find_beside(self.path, uri)
        return None if path is None else path.read_bytes()

    def _part(self, place: dict) -> memoryview:
        index = place["buffer"]
        if index not in self._buffers:
            uri = self.json["buffers"][index].get("uri")
            content = self._chunk if uri is None else self.resource(uri)
            if content is None:
                raise FormatError(f"its vertices are in {uri[:100]!r}, which is missing. Put it beside the scan.")
            self._buffers[index] = memoryview(content)
        part = self._buffers[index][place.get("byteOffset", 0) :][: place["byteLength"]]
        if len(part) < place["byteLength"]:
            raise truncated("a buffer is shorter than its JSON promises")
        return part

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if not (packed := extension(view, *_MESHOPT)):
            return self._part(view)
        if index not in self._views:
            data, count, size = bytes(self._part(packed)), packed["count"], packed["byteStride"]
            if count * size > _MESHOPT_RATIO * len(data):
                raise truncated("a compressed buffer is shorter than its JSON promises")
            rows = require("meshopt", "formats").decode_gltf_buffer(
                data, count, size, packed["mode"], packed.get("filter", "NONE")
            )
            self._views[index] = memoryview(rows.tobytes())
        return self._views[index]

    def _rows(self, place: dict, kind: np.dtype, count: int, width: int) -> np.ndarray:
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or kind.itemsize * width
        data = self.view(place["bufferView"])
        return np.ndarray((count, width), kind, data, place.get("byteOffset", 0), (stride, kind.itemsize))

    def array(self, index: int) -> np.ndarray:
        """[count, width], an accessor's values. Normalised integers become floats."""
        accessor = self.json["accessors"][index]
        kind, count, width = np.dtype(_TYPES[accessor["componentType"]]), accessor["count"], _WIDTHS[accessor["type"]]
        check_count(count // 6 if width == 1 else count)  # a mesh has six indices for a vertex
        if "bufferView" in accessor:
            values = self._rows(accessor, kind, count, width)
        else:
            values = np.zeros((count, width), kind)
        if sparse := accessor.get("sparse"):
            places = sparse["indices"]
            rows = self._rows(places, np.dtype(_TYPES[places["componentType"]]), sparse["count"], 1)[:, 0]
            values = values.copy()
            values[rows] = self._rows(sparse["values"], kind, sparse["count"], width)
        return fractions(values) if accessor.get("normalized") else values

    def primitive(self, primitive: dict) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """A primitive's attributes [N, width] by name, and its indices [I] if it has any."""
        attributes, indices = {}, None
        if packed := extension(primitive, DRACO):
            mesh = require("DracoPy", "formats").decode(bytes(self.view(packed["bufferView"])))
            for name, number in packed["attributes"].items():
                values = mesh.get_attribute_by_unique_id(number)["data"]
                is_normalized = self.json["accessors"][primitive["attributes"][name]].get("normalized")
                attributes[name] = fractions(values) if is_normalized else values
            indices = np.ravel(mesh.faces) if hasattr(mesh, "faces") else None
        elif "indices" in primitive:
            indices = self.array(primitive["indices"])[:, 0]
        plain = {name: self.array(index) for name, index in primitive["attributes"].items() if name not in attributes}
        return attributes | plain, indices


def fractions(values: np.ndarray) -> np.ndarray:
    """Integers as shares of their type's largest; floats as they are."""
    return values if values.dtype.kind == "f" else np.maximum(values / np.iinfo(values.dtype).max, -1)


def _split_glb(content: bytes) -> tuple[bytes, memoryview]:
    """The JSON chunk and the binary one."""
    magic, version, _, length, _ = struct.unpack_from("<4s4I", content)
    if magic != b"glTF":
        raise FormatError("it is not a GLB file. Give it the extension of its real format.")
    if version == 1:
        raise FormatError("it is glTF 1.0. Export it as glTF 2.0.")
    rest = memoryview(content)[20 + length :]
    size = int.from_bytes(rest[:4], "little")
    if 20 + length > len(content) or 0 < len(rest) < 8 + size:
        raise truncated("it ends before the bytes that its header promises")
    return content[20 : 20 + length], rest[8 : 8 + size]
