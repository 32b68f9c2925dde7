"""GLB and glTF 2.0: the vertices of every placed mesh and cloud, in the scene's coordinates and the file's order."""

from sceneseg.io.formats.gltf.scene import read

__all__ = ["read"]
