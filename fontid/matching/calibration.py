"""The fitted weights that turn features into probabilities. Feature names are stored keys."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fontid.inference.model import FORMAT, Model
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.files import read_versioned_json, write_json
from fontid.utils.numerics import compute_sigmoid

CALIBRATION_FILE = "calibration.json"

#: The features of each face, with the weights for a model that is not calibrated.
DEFAULT_RANKING_WEIGHTS = {
    "style": 2.0,  # The cosine between the style vectors.
    "style_alone": 25.0,  # The same, if fewer than two letters were found.
    "letters": 0.8,  # The mean dot product of the letters' embeddings.
    "missing": -0.5,  # The fraction of the line's letters that the face lacks.
    "popularity": 0.3,
    "in_print": 0.5,  # The popularity in documents.
    "unusual": -0.5,  # 1 for an uncommon weight or slant, plus 1 for an uncommon width.
    "elsewhere": 1.0,  # The design's probability in the image's other groups.
    "proportions": -2.0,  # The error of the letters' boxes.
    "residual": -3.0,  # The overlay's unexplained variance.
    "spacing": -2.0,  # The overlay's spacing error.
}
#: The features of the best face that tell whether the font is in the index at all.
DEFAULT_OPEN_SET_WEIGHTS = {
    "base": 1.0,  # The bias.
    "distance": 0.0,
    "lead": 0.0,  # Over the runner-up.
    "lead_over_three": 0.0,
    "amount": 0.0,  # The effective character count.
    "letters": 0.0,
    "popularity": 0.0,
    "missing": 0.0,
    "size": 0.0,
    "worst_letters": 0.0,  # The distance of the least similar quarter of the letters.
}
#: The key under which each field of `Calibration` is stored, in field order.
_STORED_KEYS = {
    "weights": "ranking_weights",
    "signs": "open_set_weights",
    "typeface_signs": "typeface_open_set_weights",
}
_TYPICAL_RESIDUAL = -3


@dataclass(frozen=True)
class Calibration:
    """A softmax over faces, and a logistic model each for the design and the typeface."""

    ranking_weights: Mapping[str, float] = field(default_factory=DEFAULT_RANKING_WEIGHTS.copy)
    open_set_weights: Mapping[str, float] = field(default_factory=DEFAULT_OPEN_SET_WEIGHTS.copy)
    typeface_open_set_weights: Mapping[str, float] = field(
        default_factory=DEFAULT_OPEN_SET_WEIGHTS.copy
    )

    @staticmethod
    def load(model: Model) -> "Calibration":
        """Return the calibration in the directory of `model`, or the default if it has none."""
        path = model.directory / CALIBRATION_FILE
        if not path.exists():
            return Calibration()
        stored = read_versioned_json(path, FORMAT)
        try:
            stored = _migrate_calibration(stored, model)
            if stored["model"] != model.id:
                raise FontidError(f"{path} was fitted for another model.")
            defaults = vars(Calibration())
            return Calibration(
                *(_merge_weights(defaults[name], stored[key]) for key, name in _STORED_KEYS.items())
            )
        except (LookupError, TypeError, ValueError) as error:
            raise FontidError(f"{path} is corrupt.") from error

    def save(self, model: Model) -> None:
        """Write the calibration into the directory of `model`."""
        weights = {key: getattr(self, name) for key, name in _STORED_KEYS.items()}
        stored = {"format": FORMAT, "model": model.id, **weights}
        write_json(model.directory / CALIBRATION_FILE, stored)

    def compute_logits(self, features: Mapping[str, FloatArray]) -> FloatArray:
        """Return the weighted sum of `features`, each of which has one value for each face."""
        weights = self.ranking_weights
        return np.asarray(sum(weights[name] * values for name, values in features.items()))

    def compute_known_probability(self, features: Mapping[str, float]) -> float:
        """Return the probability that the design is in the index, from its open-set features."""
        return _predict_logistic(self.open_set_weights, features)

    def compute_typeface_known_probability(self, features: Mapping[str, float]) -> float:
        """Return the probability that the typeface is in the index, from its open-set features."""
        return _predict_logistic(self.typeface_open_set_weights, features)


def _predict_logistic(weights: Mapping[str, float], features: Mapping[str, float]) -> float:
    return float(compute_sigmoid(sum(weights[name] * features[name] for name in features)))


def _migrate_calibration(stored: dict[str, Any], model: Model) -> dict[str, Any]:
    """Convert the content of a calibration file to the current format."""
    if stored["format"] == 1:
        weights = {name: stored[name] for name in ("style", "letters", "popularity")}
        weights |= {name: -stored[name] for name in ("residual", "spacing")}
        known = list(stored["known"])
        known[0] += _TYPICAL_RESIDUAL * known.pop(4)  # That feature is folded into the bias.
        open_set_weights = dict(zip(DEFAULT_OPEN_SET_WEIGHTS, known, strict=False))
        stored = {"format": 2, "model": model.id, "weights": weights, "signs": open_set_weights}
    if stored["format"] == 2:
        weights = {k: v for k, v in dict(stored["weights"]).items() if k != "between"}  # Unused.
        stored = stored | {"format": 3, "weights": weights, "typeface_signs": stored["signs"]}
    return stored


def _merge_weights(defaults: dict[str, float], stored: dict[str, float]) -> dict[str, float]:
    """Return `defaults` updated with `stored`; raise ValueError for an unknown name or a NaN."""
    weights = {name: float(value) for name, value in (defaults | stored).items()}
    if weights.keys() != defaults.keys() or not all(map(math.isfinite, weights.values())):
        raise ValueError(stored)
    return weights
