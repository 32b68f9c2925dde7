"""Generated rooms: furnished at random, scanned by a simulated depth camera, and labelled."""

from sceneseg.datasets.synthetic.classes import CLASSES, STUFF
from sceneseg.datasets.synthetic.demo import demo_room
from sceneseg.datasets.synthetic.descriptions import all_descriptions
from sceneseg.datasets.synthetic.generate import generate_room

__all__ = ["CLASSES", "STUFF", "all_descriptions", "demo_room", "generate_room"]
