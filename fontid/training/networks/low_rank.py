"""Low-rank factorisation of a network's largest layer."""

from typing import Any

import torch
from torch import Tensor, nn


class FactorisedLayer(nn.Module):
    """A dense or convolutional `layer` of m×n weights as U, S and V: `rank` × (m + n + 1)."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, rank: int) -> None:
        super().__init__()
        output_count, has_bias = len(layer.weight), layer.bias is not None
        if isinstance(layer, nn.Linear):
            self.v: nn.Module = nn.Linear(layer.in_features, rank, bias=False)
            self.u: nn.Module = nn.Linear(rank, output_count, has_bias)
        else:
            geometry: Any = (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
            self.v = nn.Conv2d(layer.in_channels, rank, *geometry, bias=False)  # type: ignore[misc]
            self.u = nn.Conv2d(rank, output_count, 1, bias=has_bias)
        self.s = nn.Parameter(torch.ones(rank, *[1] * (layer.weight.dim() - 2)))

    def forward(self, input: Tensor) -> Tensor:
        """Apply V, S and U to `input`, which has the shape that the original layer takes."""
        output: Tensor = self.u(self.v(input) * self.s)
        return output


def find_largest_layer(network: nn.Module) -> tuple[str, nn.Linear | nn.Conv2d]:
    """Return the name and the layer of `network` with the most weights: fc6 in DeepFont."""
    layers = [
        (name, module)
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear | nn.Conv2d)
    ]
    return max(layers, key=lambda pair: pair[1].weight.numel())


def compute_left_singular_vectors(matrix: Tensor, rank: int) -> Tensor:
    """Return the first `rank` left singular vectors (m, rank) of `matrix` (m, n).

    They are eigenvectors of the m×m Gram matrix, which is cheaper than a full SVD.
    """
    vectors: Tensor = torch.linalg.eigh((matrix @ matrix.T).double())[1][:, -rank:].flip(1).float()
    return vectors


@torch.no_grad()
def factorise_largest_layer(network: nn.Module, rank: int) -> nn.Module:
    """Replace the largest layer of `network`, in place, with its SVD truncated to `rank`.

    This is DeepFont's lossy compression. Return `network`, in evaluation mode.
    """
    name, layer = find_largest_layer(network)
    matrix = layer.weight.flatten(1)
    u = compute_left_singular_vectors(matrix, rank)
    sv = u.T @ matrix
    s = sv.norm(dim=1)
    factorised = FactorisedLayer(layer, rank)
    factors = {"u.weight": u, "s": s, "v.weight": sv / (s[:, None] + 1e-12), "u.bias": layer.bias}
    factorised.load_state_dict(
        {key: factors[key].reshape(value.shape) for key, value in factorised.state_dict().items()}
    )
    network.set_submodule(name, factorised)
    return network.eval()
