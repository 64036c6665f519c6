"""Building blocks that the networks share."""

from torch import Tensor, nn

Size2d = int | tuple[int, int]


def create_conv_block(
    in_channels: int,
    out_channels: int,
    kernel_size: Size2d = 3,
    stride: Size2d = 1,
    padding: Size2d = 1,
    dilation: Size2d = 1,
) -> nn.Sequential:
    """Return a convolution, batch normalisation and ReLU. The parameters are `nn.Conv2d`'s."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Sequential):
    """A sequence of layers with a skip connection."""

    def forward(self, input: Tensor) -> Tensor:
        """Return `input` plus the output of the layers."""
        output: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return output


def create_residual_block(channel_count: int) -> Residual:
    """Return a residual 3×3 convolution block with `channel_count` channels."""
    return Residual(create_conv_block(channel_count, channel_count))


def create_horizontal_block(channel_count: int, dilation: int = 1) -> Residual:
    """Return a residual 1×3 convolution block with `dilation`, for a feature map of height 1."""
    return Residual(
        create_conv_block(channel_count, channel_count, (1, 3), 1, (0, dilation), (1, dilation))
    )
