"""The encoder, which embeds each column of a strip so that equal letters can be compared."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fontid.preprocessing import strips
from fontid.training.networks.layers import (
    Residual,
    create_conv_block,
    create_horizontal_block,
    create_residual_block,
)

STYLE_SIZE, SHAPE_SIZE, LETTER_EMBEDDING_SIZE = 128, 160, 40
DISTORTION_COUNT = 3  #: The logarithms of the letters' stretch and size, and their added slant.
SPELLING_COUNT = 3  #: The logits of a letter's centre, a space's centre, and an accent.
#: The options that set the layout of the trunk, in addition to `width`.
LAYOUT_OPTIONS = ("channels", "block_counts", "dilations")
#: The values of LAYOUT_OPTIONS for each `--layout`. The large one has four times the arithmetic.
LAYOUTS: dict[str, dict[str, list[int]]] = {
    "standard": {},
    "large": {"channels": [64, 128, 192, 512], "block_counts": [3, 4], "dilations": [1, 2, 4, 1]},
}
_MIN_SCALED_CHANNELS = 8
_DEEP_RESIDUAL_GAIN = 0.3  # The initial scale of each residual branch, if `dilations` is given.


class EncoderNetwork(nn.Module):
    """Predict the face's style, the letter's shape and the letter's class along a strip.

    A letter's embedding is its columns' mean shape, minus `letter_means`, times `letter_maps`.
    A face's glyph embedding for a letter is its mean embedding times `key_maps`, at unit length.

    Args:
        width: The factor that scales `channels`.
        letters: The number of letter classes, excluding "other character" and "gap".
        measures: Whether to predict distortions, which also widens the default receptive field.
        spelling: Whether to predict the spelling logits. It requires `measures`.
        channels: The channel counts at strides 2, 4 and 8, and after the height is collapsed.
        block_counts: The numbers of residual blocks at strides 4 and 8.
        dilations: One horizontal block for each dilation, which replace the default blocks.

    The defaults of `letters`, `measures` and `spelling` describe a model of format 1, which does
    not store these options.
    """

    letter_means: Tensor
    key_maps: Tensor

    def __init__(
        self,
        width: float = 1,
        letters: int = 69,
        measures: bool = False,
        spelling: bool = False,
        channels: Sequence[int] = (32, 64, 128, 384),
        block_counts: Sequence[int] = (2, 2),
        dilations: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        output_names = ("style", "shape", "letter", "measures", "spelling")
        self.output_names = output_names[: 3 + measures + spelling]
        self.class_count = letters + 2
        stem, stride4, stride8, line = (
            max(min(count, _MIN_SCALED_CHANNELS), round(count * width)) for count in channels
        )
        self.trunk = nn.Sequential(
            nn.PixelUnshuffle(2),
            create_conv_block(4, stem),
            create_conv_block(stem, stride4, stride=2),
            *(create_residual_block(stride4) for _ in range(block_counts[0])),
            create_conv_block(stride4, stride8, stride=2),
            *(create_residual_block(stride8) for _ in range(block_counts[1])),
            create_conv_block(stride8, line, (strips.HEIGHT // 8, 1), padding=0),
        )
        if dilations is None:
            self.trunk.append(create_horizontal_block(line))
            self.trunk.append(Residual(create_conv_block(line, line, 1, padding=0)))
            if measures:
                self.trunk.append(create_horizontal_block(line, 2))
        else:
            self.trunk.extend([create_horizontal_block(line, dilation) for dilation in dilations])
            for block in self.trunk:
                if isinstance(block, Residual):
                    nn.init.constant_(block.get_parameter("0.1.weight"), _DEEP_RESIDUAL_GAIN)
        # The trunk's stride of 8 pixels exceeds a narrow letter's width, so the embedding head
        # (`describe`) and the recognition head (`read`) predict two columns for each position.
        self.describe = nn.Sequential(
            nn.Conv2d(line, STYLE_SIZE + 2 * SHAPE_SIZE, 1, bias=False),
            nn.BatchNorm2d(STYLE_SIZE + 2 * SHAPE_SIZE, affine=False),
        )
        column_size = self.class_count + DISTORTION_COUNT * measures + SPELLING_COUNT * spelling
        self.read = nn.Conv2d(line, 2 * column_size, 1)
        initial_map = nn.init.orthogonal_(torch.empty(SHAPE_SIZE, LETTER_EMBEDDING_SIZE), gain=2)
        self.letter_maps = nn.Parameter(initial_map.repeat(letters, 1, 1))
        self.register_buffer("letter_means", torch.zeros(letters, SHAPE_SIZE))
        self.register_buffer("key_maps", torch.eye(LETTER_EMBEDDING_SIZE).repeat(letters, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Map strips `images` (N, 1, strips.HEIGHT, W) to the outputs in `output_names`.

        Their shapes are: style (N, W/8, STYLE_SIZE); shape (N, W/4, SHAPE_SIZE); letter logits
        (N, W/4, class_count); distortions followed by the logarithms of their expected errors
        (N, W/8, 2 * DISTORTION_COUNT); and spelling logits (N, W/4, SPELLING_COUNT).
        """
        features, batch_size = self.trunk(images), images.shape[0]
        embeddings = self.describe(features).squeeze(2).transpose(1, 2)
        predictions = self.read(features).squeeze(2).transpose(1, 2)
        shape = embeddings[:, :, STYLE_SIZE:].reshape(batch_size, -1, SHAPE_SIZE)
        letter_logits = predictions[:, :, : 2 * self.class_count].reshape(
            batch_size, -1, self.class_count
        )
        auxiliary = predictions[:, :, 2 * self.class_count :]
        style, distortions = embeddings[:, :, :STYLE_SIZE], auxiliary[:, :, : 2 * DISTORTION_COUNT]
        outputs = style, shape, letter_logits, distortions
        if "spelling" not in self.output_names:
            return outputs[: len(self.output_names)]
        spelling_logits = auxiliary[:, :, 2 * DISTORTION_COUNT :]
        return *outputs, spelling_logits.reshape(batch_size, -1, SPELLING_COUNT)
