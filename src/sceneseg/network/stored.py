"""A model whose network is loaded only when it has to run. Importing torch takes longer than a cached answer."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sceneseg.core.cache import content_key
from sceneseg.core.errors import SceneSegError
from sceneseg.network.config import ModelConfig
from sceneseg.network.folder import CONFIG, WEIGHTS, read_config

if TYPE_CHECKING:
    from sceneseg.network.model import Model


class ModelSource(Protocol):
    """A `Model` is its own source."""

    @property
    def config(self) -> ModelConfig: ...

    @property
    def digest(self) -> str:
        """A key for the content of the weights and settings."""

    def load(self) -> "Model": ...


@dataclass(frozen=True, eq=False)
class StoredModel:
    folder: Path
    device: str | None

    @cached_property
    def config(self) -> ModelConfig:
        return read_config(self.folder)

    @cached_property
    def digest(self) -> str:
        try:
            return content_key(*((self.folder / file).read_bytes() for file in (CONFIG, WEIGHTS)))
        except OSError as error:
            raise SceneSegError(f"{error.filename} cannot be read: {error.strerror}.") from error

    def load(self) -> "Model":
        from sceneseg.network.model import load_model

        return load_model(self.folder, self.device)
