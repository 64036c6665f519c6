"""The arguments of a training run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fontid.training.data.datasets import ImageDataset
from fontid.typefaces.collection import FaceCollection
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback


@dataclass(frozen=True)
class Run:
    """The budget and the device of a run. With both budgets, the first to expire ends the run."""

    steps: int | None = None
    minutes: float | None = None
    device: str = "auto"
    workers: int | None = None  #: The number of data loader processes; None selects the default.
    seed: int = 0
    rate: float = 1  #: The factor that scales the recipe's learning rates.
    reuse: int = 1  #: The mean number of times that each example is trained on.

    def __post_init__(self) -> None:
        for name in ("steps", "minutes", "workers", "seed", "rate", "reuse"):
            value, minimum = getattr(self, name), int(name == "reuse")
            if value is not None and not minimum <= value < math.inf:
                raise FontidError(f"`{name}` must be finite and at least {minimum}, got {value}.")


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The validated and loaded arguments of `train` or `pretrain`. Each recipe uses a subset."""

    run: Run
    on_progress: ProgressCallback
    fonts: FaceCollection
    dataset: ImageDataset | None
    width: float
    batch_size: int | None  #: None selects the recipe's default.
    layer_count: int  #: The number of DeepFont stages to pretrain, or to import and freeze.
    backgrounds: Sequence[Uint8Image] = ()
    emblems: Sequence[Uint8Image] = ()
    real_directory: Path | None = None  #: Holds unlabelled real images.
    fast: bool = False
    augment: str | None = None
    charset: str = "latin"
    layout: dict[str, Any] = field(default_factory=dict)  #: The encoder's `LAYOUT_OPTIONS`.
    builds_catalogue: bool = True
