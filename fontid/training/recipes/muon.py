"""Muon (Jordan et al., 2024): momentum with orthogonalised updates. Torch's is for 2-D only."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim import Optimizer

from fontid.training.devices import get_compute_dtype


class Muon(Optimizer):
    """Muon for `parameters` of 2 or 4 dimensions, with learning rate `lr` and `weight_decay`.

    Parameters of equal shape are batched, since each kernel launch is costly on a GPU.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float = 0.02, weight_decay: float = 0.02
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update the parameters from their gradients. `closure` is not supported."""
        for group in self.param_groups:
            weights, learning_rate = group["params"], group["lr"]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
            gradients = [weight.grad for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 0.05)
            updates = list(torch._foreach_lerp(gradients, momenta, 0.95))
            for shape in dict.fromkeys(update.shape for update in updates):
                indices = [index for index, update in enumerate(updates) if update.shape == shape]
                # Channels last, as in the weights' layout; the column order is irrelevant.
                stacked = torch.stack([updates[index].movedim(1, -1) for index in indices])
                orthogonal = _orthogonalise_matrices(stacked.flatten(2))
                stacked.copy_(orthogonal.reshape(stacked.shape))
                if (aspect_ratio := orthogonal.shape[1] / orthogonal.shape[2]) > 1:
                    stacked *= aspect_ratio**0.5
                for index, update in zip(indices, stacked.movedim(-1, 2), strict=True):
                    updates[index] = update
            torch._foreach_mul_(weights, 1 - learning_rate * group["weight_decay"])
            torch._foreach_add_(weights, updates, alpha=-learning_rate)


def _orthogonalise_matrices(matrices: Tensor) -> Tensor:
    """Bring the singular values of `matrices` (B, m, n) near 1 with five Newton-Schulz steps."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    x = (x.mT if is_tall else x).to(get_compute_dtype(x.device))
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    result: Tensor = x.mT if is_tall else x
    return result
