"""Labelled rooms, read from disk or generated."""

from sceneseg.datasets.dataset import Dataset
from sceneseg.datasets.layouts import open_dataset
from sceneseg.datasets.room import Description, Room

__all__ = ["Dataset", "Description", "Room", "open_dataset"]
