"""The whole network, from raw observations to peaks."""

import torch
from torch import Tensor, nn

from ctp_ros.core.contract import Contract
from ctp_ros.learning.config import PolicyConfig
from ctp_ros.learning.encoders import ImageEncoder
from ctp_ros.learning.flow import FlowHead
from ctp_ros.learning.head import PeakHead
from ctp_ros.learning.representations import make_representation
from ctp_ros.learning.transform import Transform
from ctp_ros.learning.trunks import TRUNKS


class Policy(nn.Module):
    """A backbone, a head that predicts codes, and a representation that turns codes into chunks."""

    times: Tensor

    def __init__(self, contract: Contract, config: PolicyConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.transform = Transform(contract, config)
        self.encoders = nn.ModuleList(
            ImageEncoder(config.encoder, camera, pretrained) for camera in contract.cameras
        )
        features = self.transform.features(torch.zeros(contract.input_shapes()["state"]))
        sizes = [features.shape[2]] * contract.history + [ImageEncoder.size] * len(self.encoders)
        self.trunk = TRUNKS[config.trunk](sizes, config.width, config.depth, config.dropout)
        self.representation = make_representation(contract, config).requires_grad_(False)
        shape = self.representation.shape
        self.head = (
            FlowHead(config.width, shape, config.flow_steps)
            if config.head == "flow"
            else PeakHead(config.width, config.num_peaks, shape, config.sigma)
        )
        self.register_buffer("times", torch.tensor(contract.chunk_offsets).float(), False)
        self._continuous = contract.continuous

    def context(self, state: Tensor, images: list[Tensor]) -> Tensor:
        """(B, width) from a (B, history, S) state and a (B, height, width, 3) image per camera."""
        vectors = list(self.transform.features(state).unbind(1))
        vectors += [encode(image) for encode, image in zip(self.encoders, images, strict=True)]
        context: Tensor = self.trunk(vectors)
        return context

    def forward(self, state: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs and outputs of the exported graph, for a batch of any size."""
        rest = list(inputs)
        context = self.context(state, [rest.pop(0).float() for _ in self.encoders])
        times = rest.pop(0) if self._continuous else self.times
        codes, log_masses, scales = self.head(context, *rest)
        chunks = self.representation.decode(codes, times)
        return self.transform.decode(chunks, state), log_masses.exp(), scales
