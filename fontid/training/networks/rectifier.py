"""The rectifier: a small network that predicts a line's baseline, size, polarity and script."""

import torch
from torch import Tensor, nn

from fontid.preprocessing.strips import RECTIFIER_HEIGHT
from fontid.training.networks.layers import (
    create_conv_block,
    create_horizontal_block,
    create_residual_block,
)

OUTPUT_ROW_COUNT = 10


class RectifierNetwork(nn.Module):
    """Predict `rows` values for every eighth column of a loose greyscale crop.

    They are the baseline and the logarithm of the size (both relative to half the height), the
    logarithms of their expected errors, and six logits: light foreground, upside down, text, not
    Latin, Chinese, and Cyrillic or Greek. The default describes a model of format 1, which lacks
    the last logit and does not store `rows`.
    """

    output_names = ("geometry",)

    def __init__(self, rows: int = 9) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.PixelUnshuffle(2),
            create_conv_block(4, 16),
            create_conv_block(16, 32, stride=2),
            create_residual_block(32),
            create_conv_block(32, 64, stride=2),
            create_residual_block(64),
            create_conv_block(64, 128, (RECTIFIER_HEIGHT // 8, 1), padding=0),
            create_horizontal_block(128),
            create_horizontal_block(128, 3),
            nn.Conv2d(128, rows, 1),
        )

    def forward(self, crops: Tensor) -> Tensor:
        """Map `crops` (N, 1, RECTIFIER_HEIGHT, W) to float32 predictions (N, rows, W/8)."""
        features = self.layers[:-1](crops)
        # bfloat16 lacks the precision for coordinates.
        with torch.autocast(crops.device.type, enabled=False):
            output: Tensor = self.layers[-1](features.float()).squeeze(2)
        return output
