"""What `find` returns."""

from collections.abc import Iterable

from sceneseg.core.labels import SceneObject


class Matches(list[SceneObject]):
    """A list of objects, best first. `notes` say how the sentence was read, and which of its words were not used."""

    def __init__(self, objects: Iterable[SceneObject] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(objects)
        self.notes = tuple(notes)
