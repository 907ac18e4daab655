"""The flow-matching head: carries noise to one code along a straight path, in several steps."""

import math

import torch
from torch import Tensor, nn

from ctp_ros.learning.head import Mixture
from ctp_ros.learning.trunks import MlpTrunk

DEPTH = 2
# The backbone costs far more than this head, so each context is used for several draws.
DRAWS = 4
# The loss's weight stops growing this close to the data.
MIN_REMAINING = 0.2


class FlowHead(nn.Module):
    """The network names the path's end, from which the velocity follows.

    That is the same field as predicting the velocity, without passing noise through the network.
    """

    def __init__(self, width: int, shape: tuple[int, int], steps: int) -> None:
        super().__init__()
        self._steps, size = steps, math.prod(shape)
        self.network = MlpTrunk([width, size, 4], width, DEPTH, 0.0)
        self.read = nn.Linear(width, size)

    def forward(self, context: Tensor, noise: Tensor) -> Mixture:
        """One peak, by Euler steps. It has no spread of its own."""
        code = noise
        for step in range(self._steps):
            time = torch.full_like(context[:, :1], step / self._steps)
            code = code + (self.destination(context, code, time) - code) / (self._steps - step)
        zeros = torch.zeros_like(context[:, :1])
        return Mixture(code[:, None], zeros, zeros)

    def destination(self, context: Tensor, code: Tensor, time: Tensor) -> Tensor:
        clock = (time * time.new_tensor([1, 2, 4, 8]) * (math.pi / 2)).cos()
        # Early on the code is nearly all noise, which would drown the context.
        end: Tensor = self.read(self.network([context, code.flatten(1) * time, 3 * clock]))
        return end.float().view_as(code)

    def loss(self, context: Tensor, codes: Tensor) -> Tensor:
        """(B,) mean squared errors of the velocity."""
        context, codes = context.repeat(DRAWS, 1), codes.float().repeat(DRAWS, 1, 1)
        time = torch.rand(len(codes), 1, device=codes.device)
        between = torch.randn_like(codes).lerp(codes, time[..., None])
        error = (self.destination(context, between, time) - codes).flatten(1)
        return (
            (error / (1 - time).clamp(min=MIN_REMAINING)).square().mean(1).view(DRAWS, -1).mean(0)
        )
