"""The ONNX session, the agent and replan timing."""
