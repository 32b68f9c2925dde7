"""A writer of GLB files that can use any part of the format."""

import io
import json
import struct

import numpy as np
from PIL import Image

_COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


def linear(colors):
    levels = np.asarray(colors) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4).astype("f4")


class Glb:
    def __init__(self):
        self.json, self.data = {"asset": {"version": "2.0"}}, b""

    def add(self, kind, **entry):
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def place(self, data):
        start = len(self.data)
        self.data += bytes(data) + b"\0" * (-len(data) % 4)
        return {"buffer": 0, "byteOffset": start, "byteLength": len(data)}

    def view(self, data, **extra):
        return self.add("bufferViews", **self.place(data), **extra)

    def describe(self, values, **extra):
        kind = "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}"
        return self.add(
            "accessors", componentType=_COMPONENTS[values.dtype.str[1:]], count=len(values), type=kind, **extra
        )

    def accessor(self, values, **extra):
        return self.describe(values, bufferView=self.view(values.tobytes()), **extra)

    def texture(self, pixels, **sampler):
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
        source = self.add("images", bufferView=self.view(buffer.getvalue()), mimeType="image/png")
        return self.add("textures", source=source, sampler=self.add("samplers", **sampler))

    def mesh(self, *primitives, **node):
        return self.add("nodes", mesh=self.add("meshes", primitives=primitives), **node)

    def draco(self, points, colors, faces):
        import DracoPy

        light = linear(colors)
        data = DracoPy.encode(points, faces, quantization_bits=16, preserve_order=True, generic_attributes={7: light})
        position = DracoPy.decode(data).get_attribute_by_type(DracoPy.AttributeType.POSITION)["unique_id"]
        packed = {"bufferView": self.view(data), "attributes": {"POSITION": position, "COLOR_0": 7}}
        attributes = {"POSITION": self.describe(points.astype("f4")), "COLOR_0": self.describe(light)}
        self.json["extensionsRequired"] = ["KHR_draco_mesh_compression"]
        return {
            "attributes": attributes,
            "mode": 0 if faces is None else 4,
            "extensions": {"KHR_draco_mesh_compression": packed},
        }

    def meshopt(self, values, mode="ATTRIBUTES"):
        import meshopt

        packed = self.place(meshopt.encode_gltf_buffer(values, mode))
        packed |= {"count": len(values), "byteStride": values[0].nbytes, "mode": mode}
        view = self.add(
            "bufferViews", buffer=1, byteLength=values.nbytes, extensions={"EXT_meshopt_compression": packed}
        )
        self.json["extensionsRequired"] = ["EXT_meshopt_compression"]
        return self.describe(values, bufferView=view)

    def save(self, path):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.data)}, {"byteLength": 1}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.data), b"BIN") + self.data
        path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
        return path
