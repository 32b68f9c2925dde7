"""Posed photos of a room, with or without depth: reading them, checking them against a scan, and fusing them."""

from sceneseg.io.captures.fusion import fuse_capture
from sceneseg.io.captures.layouts import find_captures, open_capture
from sceneseg.io.captures.photos import CapturePhotos, load_photos

__all__ = ["CapturePhotos", "find_captures", "fuse_capture", "load_photos", "open_capture"]
