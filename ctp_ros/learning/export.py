"""Writes a policy as one self-describing ONNX file, and checks it against PyTorch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from ctp_ros.core.contract import METADATA_KEY, OUTPUTS, POINTS, Contract
from ctp_ros.core.errors import CtpError
from ctp_ros.core.types import Observation
from ctp_ros.learning.batches import Batch, graph_inputs, images_of, row_draw
from ctp_ros.runtime.session import Session

# The newest that onnxruntime 1.23, the last for Humble's Python, reads without trouble.
IR_VERSION, OPSET = 10, 18
# For trajectories, in units of each action's scale.
TOLERANCE = 1e-3
# A continuous model is checked at lengths that it was not exported with.
OTHER_RATES = (13.0, 77.0)


def export_policy(policy: torch.nn.Module, contract: Contract, samples: Batch, path: Path) -> float:
    """Returns the largest difference from PyTorch on `samples`. A failed export leaves no file."""
    example = graph_inputs({name: rows[:1] for name, rows in samples.items()}, contract)
    free = torch.export.ShapesCollection()
    names = list(contract.input_shapes())
    if contract.continuous:
        free[example[names.index("times")]] = {0: torch.export.Dim(POINTS, min=2, max=1001)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            policy,
            tuple(example),
            dynamic_shapes=free.dynamic_shapes(policy, tuple(example))
            if contract.continuous
            else None,
            input_names=names,
            output_names=OUTPUTS,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    if contract.continuous:
        for tensor, axis in (graph.input[names.index("times")], 0), (graph.output[0], 2):
            tensor.type.tensor_type.shape.dim[axis].dim_param = POINTS
    # The exporter leaves stack traces, with the paths of this machine, on everything.
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {METADATA_KEY: contract.to_json()})
    partial = path.with_suffix(".partial")
    try:
        onnx.save(model, partial, format="protobuf")
        rates = OTHER_RATES if contract.continuous else [None]
        sessions = (Session(partial, "cpu", rate=rate) for rate in rates)
        difference = float(np.max([_difference(policy, each, samples) for each in sessions]))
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
def _difference(policy: torch.nn.Module, session: Session, samples: Batch) -> float:
    contract = session.contract
    expected = [output.numpy() for output in policy(*graph_inputs(samples, contract))]
    units = (np.array([channel.scale for channel in contract.action]), 1, 1)
    differences = []
    for row, (state, *images) in enumerate(zip(samples["state"], *images_of(samples), strict=True)):
        pixels = {c.name: i.numpy() for c, i in zip(contract.cameras, images, strict=True)}
        said = samples["instruction"][row].numpy() if contract.language else None
        outputs = session.run(Observation(0.0, state.numpy(), pixels, said), row_draw(row))
        for got, wanted, unit in zip(outputs, expected, units, strict=True):
            differences.append(np.max(np.abs(got - wanted[row]) / unit))
    return float(np.max(differences))
