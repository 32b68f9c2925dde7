"""Correcting a scan's labels by hand, with every step saved."""

from sceneseg.editing.editor import Editor

__all__ = ["Editor"]
