import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ctp_ros.learning.reduction import imitate_fp16
from ctp_ros.runtime.providers import ort


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("value", [1.0001, 0.3337, 300.0])
def test_imitated_fp16_rounds_and_overflows_as_numpy_does_in_large_layers_only(value):
    nodes = [
        helper.make_node("MatMul", ["x", "up"], ["hidden"], "trunk.blocks.0/0"),
        helper.make_node("MatMul", ["hidden", "down"], ["y"], "head.coefficients/1"),
    ]
    weights = {"up": np.float32([[400.1]]), "down": np.float32([[0.0012345]])}
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in "xy")
    constants = [numpy_helper.from_array(each, name) for name, each in weights.items()]
    graph = helper.make_graph(nodes, "two", [x], [y], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    session = ort.InferenceSession(imitate_fp16(model).SerializeToString())
    expected = np.float32(np.float16(value) * np.float16(400.1)) * weights["down"]
    np.testing.assert_allclose(session.run(None, {"x": np.float32([[value]])})[0], expected, 1e-6)
