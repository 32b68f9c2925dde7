"""Canonical frame, normals, superpoints, cameras and rendering."""
