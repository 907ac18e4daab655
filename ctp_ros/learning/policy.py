"""The whole network, from raw observations to peaks."""

import torch
from torch import Tensor, nn

from ctp_ros.core.contract import Contract
from ctp_ros.learning.config import PolicyConfig
from ctp_ros.learning.encoders import ImageEncoder
from ctp_ros.learning.head import Mixture, PeakHead
from ctp_ros.learning.transform import Transform
from ctp_ros.learning.trunks import TRUNKS


class Policy(nn.Module):
    """Takes a (B, history, S) state and one (B, height, width, 3) image per camera."""

    def __init__(self, contract: Contract, config: PolicyConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.transform = Transform(contract, config)
        self.encoders = nn.ModuleList(
            ImageEncoder(config.encoder, camera, pretrained) for camera in contract.cameras
        )
        features = self.transform.features(torch.zeros(contract.input_shapes()["state"]))
        sizes = [features.shape[2]] * contract.history + [ImageEncoder.size] * len(self.encoders)
        self.trunk = TRUNKS[config.trunk](sizes, config.width, config.depth, config.dropout)
        shape = (config.num_peaks, contract.horizon, len(contract.action))
        self.head = PeakHead(config.width, shape, config.basis_size, config.sigma)

    def forward(self, state: Tensor, *images: Tensor) -> Mixture:
        """The mixture over normalised chunks."""
        vectors = list(self.transform.features(state).unbind(1))
        vectors += [encode(image) for encode, image in zip(self.encoders, images, strict=True)]
        mixture: Mixture = self.head(self.trunk(vectors))
        return mixture


class Deployed(nn.Module):
    """A policy with the inputs and outputs of the exported graph."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, state: Tensor, *images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        means, log_masses, scales = self.policy(state, *(image.float() for image in images))
        return self.policy.transform.decode(means, state), log_masses.exp(), scales
