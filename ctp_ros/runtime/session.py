"""Runs one CTP model, on buffers that are bound once."""

import hashlib
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctp_ros.core.contract import METADATA_KEY, POINTS, Contract, parse_contract
from ctp_ros.core.errors import CtpError
from ctp_ros.core.share import find_file
from ctp_ros.core.types import Floats, Observation
from ctp_ros.runtime.language import TextEncoder
from ctp_ros.runtime.providers import Request, open_model, ort

WARM_UP_RUNS = 3
# Above the upper rate the controller's interpolation is as good, and far cheaper.
DECODE_RATES = (5.0, 100.0)


class Session:
    """A loaded, checked and warmed-up model.

    Args:
        model: A path, or the name of a shipped model.
        provider: auto, tensorrt, cuda or cpu.
        threads: For the CPU. By default half the cores, and at most 8.
        rate: The rate at which a continuous model evaluates its chunks; `contract` follows it.

    Attributes:
        provider: The provider in use, and `provider_note` a sentence saying why.
        latency: Seconds that the fastest warm-up run took.
    """

    def __init__(
        self,
        model: str | Path,
        provider: str = "auto",
        threads: int | None = None,
        rate: float | None = None,
    ):
        self.path = find_file(model, "model", "models", ".onnx")
        self.digest = hashlib.sha256(self.path.read_bytes()).hexdigest()
        request = Request(self.path, self.digest, threads)
        self._session, self.provider, self.provider_note = open_model(request, provider)
        self.contract = _checked_contract(self._session, self.path)
        if self.contract.continuous:
            low, high = DECODE_RATES
            self.contract = self.contract.at_rate(min(high, max(low, rate or self.contract.rate)))
            request = replace(request, points=self.contract.horizon)
            self._session = open_model(request, self.provider)[0]
        self._times = self.contract.chunk_offsets.astype(np.float32)
        language = self.contract.language
        self._text = TextEncoder(language, self.path.parent) if language else None
        self._binding = self._session.io_binding()
        self._inputs, self._outputs = [], []
        for name, shape in self.contract.input_shapes().items():
            self._inputs.append(self._buffer(shape, self.contract.input_type(name)))
            self._binding.bind_ortvalue_input(name, self._inputs[-1])
        for name, shape in self.contract.output_shapes().items():
            self._outputs.append(self._buffer(shape, np.float32))
            self._binding.bind_ortvalue_output(name, self._outputs[-1])
        self.latency = min(self._warm_up() for _ in range(WARM_UP_RUNS))

    def encode(self, instruction: str) -> NDArray[Any] | None:
        """An observation's `instruction`. A language model refuses an empty or overlong one."""
        return self._text.encode(instruction) if self._text else None

    def run(self, observation: Observation, draw: float = 0.0) -> tuple[Floats, Floats, Floats]:
        """The (K, H, D) trajectories, (K,) masses and (K,) scales for one observation.

        Args:
            draw: A uniform number in [0, 1), which seeds a flow model's noise.
        """
        contract = self.contract
        arrays: list[Any] = [observation.state[None]]
        arrays += [observation.images[camera.name][None] for camera in contract.cameras]
        if contract.language:
            given = observation.instruction
            arrays.append(self.encode("") if given is None else given)
        if contract.continuous:
            arrays.append(self._times)
        if contract.noise_shape:
            arrays.append(flow_noise(contract, draw))
        try:
            for buffer, array in zip(self._inputs, arrays, strict=True):
                buffer.update_inplace(np.ascontiguousarray(array))
            self._session.run_with_iobinding(self._binding)
            trajectories, masses, scales = (out.numpy()[0].astype(float) for out in self._outputs)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise CtpError(f"Inference failed on {self.provider}: {error}") from error
        if not np.isfinite(trajectories.sum() + masses.sum() + scales.sum()):
            raise CtpError(f"{self.path} gave values that are not finite. Train it again.")
        return trajectories, masses, scales

    def _buffer(self, shape: tuple[int, ...], dtype: type) -> Any:
        device = "cpu" if self.provider == "cpu" else "cuda"
        return ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype, device, 0)

    def _warm_up(self) -> float:
        contract = self.contract
        state = np.tile(
            np.array([c.mean for c in contract.state], np.float32), (contract.history, 1)
        )
        images = {c.name: np.zeros((c.height, c.width, 3), np.uint8) for c in contract.cameras}
        observation = Observation(0.0, state, images, self.encode("a"))
        start = time.perf_counter()
        self.run(observation)
        return time.perf_counter() - start


def flow_noise(contract: Contract, draw: float) -> Floats:
    """The noise that `draw` stands for. RandomState's stream is the same in every numpy."""
    generator = np.random.RandomState(int(draw * 2**32))
    return generator.standard_normal((1, *contract.noise_shape)).astype(np.float32)


def read_contract(model: str | Path) -> Contract:
    """The contract of a model, given its path or the name of a shipped one."""
    path = find_file(model, "model", "models", ".onnx")
    return _checked_contract(open_model(Request(path, threads=1), "cpu")[0], path)


def _checked_contract(session: Any, path: Path) -> Contract:
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        raise CtpError(
            f"{path} is an ONNX model but not a CTP policy: it has no '{METADATA_KEY}' metadata. "
            "Make one with 'ctp train' or 'ctp export'."
        )
    contract = parse_contract(metadata[METADATA_KEY], str(path))
    found = {
        each.name: tuple(contract.horizon if size == POINTS else size for size in each.shape)
        for each in session.get_inputs() + session.get_outputs()
    }
    declared = contract.input_shapes() | contract.output_shapes()
    if found != declared or len(contract.step_scales) != contract.horizon:
        raise CtpError(
            f"The graph in {path} has the tensors {found}, but its metadata describes {declared}. "
            "Export it again."
        )
    return contract
