"""Writes a policy as one self-describing ONNX file, and checks it against PyTorch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from ctp_ros.core.contract import METADATA_KEY, OUTPUTS, Contract
from ctp_ros.core.errors import CtpError
from ctp_ros.core.types import Observation
from ctp_ros.learning.batches import Batch, images_of
from ctp_ros.learning.policy import Deployed, Policy
from ctp_ros.runtime.session import Session

# The newest that onnxruntime 1.23, the last for Humble's Python, reads without trouble.
IR_VERSION, OPSET = 10, 18
# For trajectories, in units of each action's scale.
TOLERANCE = 1e-3


def export_policy(policy: Policy, contract: Contract, samples: Batch, path: Path) -> float:
    """Returns the largest difference from PyTorch on `samples`. A failed export leaves no file."""
    deployed = Deployed(policy).eval()
    inputs = [samples["state"], *images_of(samples)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            deployed,
            tuple(tensor[:1] for tensor in inputs),
            input_names=list(contract.input_shapes()),
            output_names=OUTPUTS,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    # The exporter leaves stack traces, with the paths of this machine, on everything.
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {METADATA_KEY: contract.to_json()})
    partial = path.with_suffix(".partial")
    try:
        onnx.save(model, partial, format="protobuf")
        difference = _difference(deployed, Session(partial, "cpu"), inputs)
        if not difference <= TOLERANCE:
            raise CtpError(
                f"The exported model differs from PyTorch by {difference:.2g}, over the "
                f"{TOLERANCE:g} allowed. Try another encoder, or another version of PyTorch."
            )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return difference


@torch.no_grad()
def _difference(deployed: Deployed, session: Session, inputs: list[torch.Tensor]) -> float:
    contract = session.contract
    expected = [output.numpy() for output in deployed(*inputs)]
    units = (np.array([channel.scale for channel in contract.action]), 1, 1)
    differences = []
    for row, (state, *images) in enumerate(zip(*inputs, strict=True)):
        pixels = {c.name: i.numpy() for c, i in zip(contract.cameras, images, strict=True)}
        outputs = session.run(Observation(0.0, state.numpy(), pixels))
        for got, wanted, unit in zip(outputs, expected, units, strict=True):
            differences.append(np.max(np.abs(got - wanted[row]) / unit))
    return float(np.max(differences))
