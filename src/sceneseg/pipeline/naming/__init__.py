"""Naming a scan's objects with any vocabulary."""

from sceneseg.pipeline.naming.namer import Namer

__all__ = ["Namer"]
