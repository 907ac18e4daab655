"""The CTP head: equations 1 to 3 of the paper."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Mixture(NamedTuple):
    """K isotropic Gaussians over normalised chunks: (B, K, H, D) means, the rest (B, K)."""

    means: Tensor
    log_masses: Tensor
    scales: Tensor


def cosine_basis(horizon: int, size: int) -> Tensor:
    """(horizon, size): the lowest frequencies of the orthonormal DCT-II."""
    angles = math.pi / horizon * torch.outer(torch.arange(horizon) + 0.5, torch.arange(size))
    return nn.functional.normalize(angles.cos(), dim=0)


class PeakHead(nn.Module):
    """Predicts every peak from one context vector.

    Args:
        shape: K, H and D.
        basis_size: R of a low-frequency basis, or None for the identity.
    """

    basis: Tensor | None

    def __init__(
        self,
        width: int,
        shape: tuple[int, int, int],
        basis_size: int | None,
        sigma: tuple[float, float],
    ) -> None:
        super().__init__()
        peaks, horizon, actions = shape
        self._shape = (peaks, basis_size or horizon, actions)
        self._sigma = sigma
        basis = cosine_basis(horizon, basis_size) if basis_size else None
        self.register_buffer("basis", basis, persistent=False)
        self.coefficients = nn.Linear(width, math.prod(self._shape))
        self.weights = nn.Linear(width, 2 * peaks)
        with torch.no_grad():
            # Peaks start apart, each a constant offset, and with equal masses.
            self.coefficients.weight *= 0.1
            start = 0.3 * torch.randn(peaks, 1, actions).expand(shape)
            self.coefficients.bias.copy_((start if basis is None else basis.T @ start).flatten())
            self.weights.weight.zero_()
            self.weights.bias.zero_()

    def forward(self, context: Tensor) -> Mixture:
        means = self.coefficients(context).float().unflatten(1, self._shape)
        logits, raw_scales = self.weights(context).float().chunk(2, 1)
        low, high = self._sigma
        return Mixture(
            means if self.basis is None else (self.basis @ means).float(),
            logits.log_softmax(1),
            low + (high - low) * raw_scales.sigmoid(),
        )
