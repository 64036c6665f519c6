"""DeepFont (Wang et al., 2015): the network, and the auto-encoder that adapts its first layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

#: The output channels, kernel size, stride and padding of each convolution.
_CONVOLUTIONS = ((64, 11, 2, 0), (128, 5, 1, 2), (256, 3, 1, 1), (256, 3, 1, 1), (256, 3, 1, 1))
STAGE_COUNT = len(_CONVOLUTIONS)
_POOLED_STAGE_COUNT = 2
_FEATURE_MAP_SIZE, _BAND_COUNT = 12, 3  # Of conv5's output.


def _get_conv_arguments(width: float) -> list[tuple[int, int, int, int, int]]:
    """Return the positional arguments of each `nn.Conv2d`, with channels scaled by `width`."""
    channels = [1, *(max(4, round(layer[0] * width)) for layer in _CONVOLUTIONS)]
    return [
        (channels[index], channels[index + 1], *layer[1:])
        for index, layer in enumerate(_CONVOLUTIONS)
    ]


def _create_stages(width: float, depth: int = STAGE_COUNT) -> nn.ModuleList:
    """The paper does not name its normalisation; this is batch normalisation without parameters."""
    stages = nn.ModuleList()
    for index, arguments in enumerate(_get_conv_arguments(width)[:depth]):
        is_pooled = index < _POOLED_STAGE_COUNT
        normalisation = nn.BatchNorm2d(arguments[1], affine=False) if is_pooled else nn.Identity()
        convolution = nn.Conv2d(*arguments)
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        stages.append(nn.Sequential(convolution, normalisation, nn.ReLU(inplace=True)))
    return stages


class DeepFont(nn.Module):
    """Classify a patch of a line into one of `classes` classes.

    `hidden` is the size of fc6 and fc7 (2048 in the mini model), `width` scales it and the channel
    counts, and `dropout` is the probability of dropping one of their outputs.
    """

    output_names = ("logits", "features")

    def __init__(
        self, classes: int, hidden: int = 4096, width: float = 1, dropout: float = 0.5
    ) -> None:
        super().__init__()
        hidden_size = max(8, round(hidden * width))
        self.stages = _create_stages(width)
        self.fc6 = nn.Linear(_FEATURE_MAP_SIZE**2 * _get_conv_arguments(width)[-1][1], hidden_size)
        self.fc7 = nn.Linear(hidden_size, hidden_size)
        self.fc8 = nn.Linear(hidden_size, classes)
        self.dropout = nn.Dropout(dropout)
        for layer in (self.fc6, self.fc7):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Map `patches` (N, 1, 105, 105) to logits (N, classes) and the activations of fc7."""
        maps = patches
        for index, stage in enumerate(self.stages):
            maps = stage(maps)
            if index < _POOLED_STAGE_COUNT:
                maps = functional.max_pool2d(maps, 2)
        features = self.fc7(self.dropout(self.fc6(maps.flatten(1)).relu())).relu()
        return self.fc8(self.dropout(features)), features


class BandedLinear(nn.Module):
    """A replacement for the fc6 layer `dense` that shares weights within each third of the height.

    A serif is the same evidence at any position, which a dense fc6 must learn for each separately.
    """

    def __init__(self, dense: nn.Linear) -> None:
        super().__init__()
        in_features = dense.in_features // _FEATURE_MAP_SIZE**2 * _BAND_COUNT
        self.shared = nn.Linear(in_features, dense.out_features)
        nn.init.kaiming_normal_(self.shared.weight, nonlinearity="linear")

    def forward(self, features: Tensor) -> Tensor:
        """Apply the layer to the band means of conv5's flattened `features` (N, C * 144)."""
        band_means = features.view(len(features), self.shared.in_features, -1).mean(2)
        output: Tensor = self.shared(band_means)
        return output

    @torch.no_grad()
    def to_dense(self) -> nn.Linear:
        """Return the equivalent layer in the paper's shape."""
        band_size, shared = _FEATURE_MAP_SIZE**2 // _BAND_COUNT, self.shared
        dense = nn.Linear(shared.in_features * band_size, shared.out_features)
        dense.weight = nn.Parameter(shared.weight.repeat_interleave(band_size, 1) / band_size)
        dense.bias = shared.bias
        return dense


class AutoEncoder(nn.Module):
    """DeepFont's first `depth` stages at `width`, and a symmetric decoder with unpooling."""

    output_names = ("rebuilt",)

    def __init__(self, depth: int = 2, width: float = 1) -> None:
        super().__init__()
        self.stages = _create_stages(width, depth)
        self.mirrors = nn.ModuleList(  # The decoder.
            nn.ConvTranspose2d(out_channels, in_channels, kernel_size, stride, padding)
            for in_channels, out_channels, kernel_size, stride, padding in _get_conv_arguments(
                width
            )[:depth]
        )
        # Torch initialises a transposed convolution by its output channels, which gives weights
        # that are far too large for one channel.
        nn.init.normal_(self.mirrors[0].weight, std=0.01)  # type: ignore[arg-type]

    def forward(self, patches: Tensor) -> Tensor:
        """Return the reconstruction of `patches` (N, 1, 105, 105)."""
        maps, pooling_indices = patches, {}
        for index, stage in enumerate(self.stages):
            maps = stage(maps)
            if index < min(_POOLED_STAGE_COUNT, len(self.stages) - 1):
                maps, pooling_indices[index] = functional.max_pool2d(maps, 2, return_indices=True)
        for index in reversed(range(len(self.mirrors))):
            if index in pooling_indices:
                maps = functional.max_unpool2d(maps, pooling_indices[index], (2, 2))
            maps = self.mirrors[index](maps).relu() if index else self.mirrors[index](maps)
        return maps
