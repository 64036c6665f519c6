"""A model is a directory with a description, `model.json`, and a network, `model.onnx`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fontid.inference.architectures import ARCHITECTURES, RECTIFIER, Architecture
from fontid.typefaces.letters import LetterClasses
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, get_bundled_directory, read_versioned_json

FORMAT = 3
DESCRIPTION_FILE, NETWORK_FILE, WEIGHTS_FILE = "model.json", "model.onnx", "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"  #: Present only while training is unfinished.
DEFAULT_MODEL = "latin"
_REQUIRED_TYPES = {"architecture": str, "labels": list, "options": dict, "input": list, "id": str}


@dataclass(frozen=True)
class Model:
    """A model's `directory`, and the parsed `description` from its `model.json`."""

    directory: Path
    description: dict[str, Any]

    @staticmethod
    def open(name: PathLike = DEFAULT_MODEL) -> "Model":
        """Open the bundled model `name`, or else the model in the directory `name`."""
        bundled = {
            path.parent.name: path.parent
            for path in get_bundled_directory("models").glob(f"*/{DESCRIPTION_FILE}")
        }
        directory = bundled.get(name, Path(name)) if isinstance(name, str) else Path(name)
        path = directory / DESCRIPTION_FILE
        if not path.is_file():
            if (directory / CHECKPOINT_FILE).exists():
                raise FontidError(f"The training of {name} is unfinished; run its command again.")
            names = ", ".join(sorted(bundled.keys() - {RECTIFIER.name}))
            raise FontidError(f"{name} is neither a model directory nor a bundled model ({names}).")
        description = read_versioned_json(path, FORMAT)
        for key, expected_type in _REQUIRED_TYPES.items():
            if not isinstance(description.get(key), expected_type):
                raise FontidError(f"{path} is corrupt: `{key}` is missing or has the wrong type.")
        if description["architecture"] not in ARCHITECTURES:
            raise FontidError(
                f"{path} has the unknown architecture {description['architecture']!r}; expected "
                f"one of {', '.join(ARCHITECTURES)}."
            )
        return Model(directory, description)

    @property
    def architecture(self) -> Architecture:
        """The registry entry of the model's architecture."""
        return ARCHITECTURES[self.description["architecture"]]

    @property
    def has_index(self) -> bool:
        """Whether it searches an extensible index of faces, instead of fixed classes."""
        return self.architecture.has_index

    def check_can_identify(self, *, filtered: bool) -> None:
        """Raise FontidError if the model cannot identify fonts, or a `filtered` subset of them."""
        if not self.architecture.can_identify:
            raise FontidError(
                f"{self.directory} cannot identify fonts: its architecture is {self.architecture}."
            )
        if filtered and not self.has_index:
            raise FontidError(
                f"A {self.architecture} model has fixed classes, so it cannot be filtered."
            )

    @property
    def id(self) -> str:
        """A hash of the network. Vectors from models with different ids are not comparable."""
        return str(self.description["id"])

    @property
    def labels(self) -> list[str]:
        """The names of the classes that it was trained on."""
        return list(self.description["labels"])

    @property
    def letters(self) -> LetterClasses:
        """An encoder's letter classes."""
        preprocessing = self.description.get("preprocessing")
        if not isinstance(preprocessing, dict) or not isinstance(preprocessing.get("letters"), str):
            raise FontidError(
                f"{self.directory / DESCRIPTION_FILE} is corrupt: `preprocessing.letters` is "
                "missing or has the wrong type."
            )
        return LetterClasses(preprocessing["letters"])

    @property
    def network_path(self) -> Path:
        """The path of the ONNX file."""
        return self.directory / NETWORK_FILE
