"""SwordNet (Li et al., 2022), which classifies the style of one character."""

from torch import Tensor, nn

from fontid.training.networks.layers import Residual, create_conv_block


def _create_skip_pair(channel_count: int) -> Residual:
    return Residual(*(create_conv_block(channel_count, channel_count) for _ in range(2)))


class SwordNet(nn.Module):
    """Fifteen blocks, with skips from the outputs of 3, 8 and 12 to those of 5, 10 and 14.

    `classes` is the number of classes, and `width` scales the channel counts.
    """

    output_names = ("logits", "features")

    def __init__(self, classes: int, width: float = 1) -> None:
        super().__init__()
        channels = [max(4, round(count * width)) for count in (64, 128, 256, 512, 1024)]
        self.stages = nn.Sequential(
            nn.Sequential(
                create_conv_block(3, channels[0]),
                create_conv_block(channels[0], channels[1]),
                nn.MaxPool2d(2),
            ),
            nn.Sequential(
                create_conv_block(channels[1], channels[1]),
                _create_skip_pair(channels[1]),
                nn.MaxPool2d(2),
            ),
            nn.Sequential(
                create_conv_block(channels[1], channels[2]),
                create_conv_block(channels[2], channels[2]),
                create_conv_block(channels[2], channels[2]),
                _create_skip_pair(channels[2]),
                nn.MaxPool2d(2),
            ),
            nn.Sequential(
                create_conv_block(channels[2], channels[3]),
                create_conv_block(channels[3], channels[3]),
                _create_skip_pair(channels[3]),
                nn.MaxPool2d(2),
            ),
            create_conv_block(channels[3], channels[4]),
        )
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(channels[4], classes))

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """Map `tiles` (N, 3, 96, 96) to logits (N, classes) and the pooled features."""
        features = self.stages(tiles).mean((2, 3))
        return self.head(features), features
