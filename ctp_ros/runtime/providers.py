"""Opens a model on the execution provider that was asked for, or says why it cannot."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from ctp_ros.core.choices import Precision, Provider
from ctp_ros.core.contract import POINTS
from ctp_ros.core.errors import CtpError, suggest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, on import.
import onnxruntime as ort

PROVIDERS = get_args(Provider)
_NAMES = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}


@dataclass(frozen=True)
class Request:
    """A model to open.

    Attributes:
        digest: The file's hash.
        points: Fixes a continuous model's free dimension, so that every shape is static.
        precision: That in the model's contract.
        unoptimised: Open it quickly, to read it and not to run it.
    """

    path: Path
    digest: str = ""
    threads: int | None = None
    points: int | None = None
    precision: Precision = "fp32"
    unoptimised: bool = False


def open_model(request: Request, provider: str) -> tuple[Any, str, str]:
    """An InferenceSession, the provider it runs on, and a sentence saying why that one."""
    if provider not in PROVIDERS:
        raise CtpError(f"There is no provider '{provider}'. {suggest(provider, PROVIDERS)}")
    if provider == "cpu":
        return _open(request, [_NAMES["cpu"]]), "cpu", "Running on the CPU, as asked."
    wanted = "cuda" if provider == "auto" else provider
    try:
        session, note = _open_on_gpu(request, wanted)
        return session, wanted, note
    except CtpError as error:
        session = _open(request, [_NAMES["cpu"]])  # A bad file is the likelier cause.
        if provider != "auto":
            raise CtpError(f"Cannot run on {wanted}: {error} Or choose the provider cpu.") from None
        return session, "cpu", f"Running on the CPU: {error}"


def gpu_providers(request: Request, provider: str, capture: bool) -> list[Any]:
    """onnxruntime's providers and their options. With `capture`, a run replays one CUDA graph."""
    if provider == "cuda":
        return [(_NAMES["cuda"], {"enable_cuda_graph": str(int(capture))})]
    # TensorRT's own cache key has the GPU's architecture, but leaves out the weights.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = caches / "ctp_ros" / "tensorrt" / f"{request.digest}-{request.points}-{ort.__version__}"
    cache.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
        "trt_cuda_graph_enable": capture,
        "trt_fp16_enable": request.precision == "fp16",
    }
    return [(_NAMES["tensorrt"], options), _NAMES["cuda"]]


def _open_on_gpu(request: Request, provider: str) -> tuple[Any, str]:
    if request.precision == "int8":
        raise CtpError("an int8 model is for the CPU. For a GPU, export it in fp16 or fp32.")
    if _NAMES[provider] not in ort.get_available_providers():
        raise CtpError(
            "this onnxruntime has no GPU support. For a GPU, uninstall it and install "
            "ctp_ros with the extra 'gpu'."
        )
    with redirect_stdout(sys.stderr):  # It prints what it cannot find.
        ort.preload_dlls()
    needs = "an NVIDIA driver, CUDA and cuDNN" + (" and TensorRT" if provider == "tensorrt" else "")
    problem = f"{_NAMES[provider]} did not start. Check that {needs} are installed."
    note = f"Running on {provider}, as one CUDA graph."
    try:
        session = _open(request, gpu_providers(request, provider, capture=True))
    except CtpError as refusal:  # Capture is refused if any node would run elsewhere.
        note = f"Running on {provider}, without a CUDA graph ({refusal.__cause__})."
        try:
            session = _open(request, gpu_providers(request, provider, capture=False))
        except CtpError as error:
            raise CtpError(f"{problem} ({error.__cause__})") from None
    # With a library missing, onnxruntime moves to the CPU whatever `enable_fallback` says.
    if session.get_providers()[0] != _NAMES[provider]:
        raise CtpError(problem)
    return session, note


def _open(request: Request, providers: list[Any]) -> Any:
    path, threads = request.path, request.threads
    options = ort.SessionOptions()
    # Half the cores, so that the controller and the camera drivers keep the rest.
    options.intra_op_num_threads = threads or max(1, min(8, len(os.sched_getaffinity(0)) // 2))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    if request.unoptimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    if request.points:
        options.add_free_dimension_override_by_name(POINTS, request.points)
    try:
        return ort.InferenceSession(str(path), options, providers, enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise CtpError(
            f"{path} is damaged or is not an ONNX model. Copy or export it again. ({error})"
        ) from error
