"""Naming a scan's objects with any vocabulary."""

from sceneseg.tasks.naming.objects import Naming, name_objects
from sceneseg.tasks.naming.queries import name_probabilities, suggest_names

__all__ = ["Naming", "name_objects", "name_probabilities", "suggest_names"]
