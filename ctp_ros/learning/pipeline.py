"""From demonstrations to policy.onnx: what `ctp train` and `ctp export` do."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from accelerate import Accelerator
from msgspec.structs import replace
from ruamel.yaml import YAML

from ctp_ros.core.contract import BeliefSettings, Contract
from ctp_ros.core.errors import CtpError
from ctp_ros.core.robot import Robot
from ctp_ros.core.settings import convert_settings
from ctp_ros.learning.batches import to_tensors
from ctp_ros.learning.checkpoint import FILE_NAME, Run, Tensors, load_checkpoint
from ctp_ros.learning.config import Config
from ctp_ros.learning.corpus import Corpus, prepare_corpus
from ctp_ros.learning.export import export_policy
from ctp_ros.learning.held_out import calibrate, predict
from ctp_ros.learning.policy import Policy
from ctp_ros.learning.report import write_report
from ctp_ros.learning.statistics import describe
from ctp_ros.learning.trainer import Trainer

CHECKED_WINDOWS = 16
REPLAN_RATE = 10.0


def train(
    config: Config,
    data: Path,
    out: Path,
    robot: Robot | None = None,
    resume: bool = False,
    fine_tune: Path | None = None,
    cache: Path | None = None,
) -> dict[str, Any] | None:
    """Trains, then exports `out`/policy.onnx. The leading process returns the report's figures.

    Args:
        resume: Carry on from the checkpoint in `out`, if there is one.
        fine_tune: The folder of a run whose network, weights and normalisation to start from.
        cache: Where to keep the decoded windows. By default, in `out`.
    """
    resume = resume and (out / FILE_NAME).exists()
    if not resume and any((out / name).exists() for name in (FILE_NAME, "policy.onnx")):
        raise CtpError(f"{out} already holds a run. Add --resume, or choose another --out.")
    if out.resolve().is_relative_to(data.resolve()):
        raise CtpError(f"{out} is inside the data set. Choose another --out.")
    parent = None
    tensors: Tensors = {}
    if fine_tune:
        parent, tensors = load_checkpoint(fine_tune)
        config, tensors = _inherit(config, parent), {"model": tensors["average"]}
    engine = Accelerator(cpu=not torch.cuda.is_available())
    with engine.main_process_first():
        corpus = prepare_corpus(config, data, robot, cache or out / "cache")
    windows = corpus.windows.path.resolve()
    if resume:
        run, tensors = load_checkpoint(out)
        if run.config != corpus.config or Path(run.windows).name != windows.name:
            raise CtpError(
                f"The config or the data differs from what {out} was started with. Restore it "
                f"({out / 'config.yaml'} has the config), or start a new run with --fine-tune."
            )
    else:
        contract = describe(corpus)
        if parent:
            contract = _keep_normalisation(contract, parent.contract)
        run = Run(corpus.config, contract, str(data.resolve()), robot, str(windows))
    trainer = Trainer(corpus, run, tensors, engine)
    if engine.is_main_process:
        out.mkdir(parents=True, exist_ok=True)
        YAML().dump(msgspec.json.decode(msgspec.json.encode(run.config)), out / "config.yaml")
    trainer.train(out)
    leader = engine.is_main_process
    engine.end_training()
    return _finish(out, corpus, out / "policy.onnx") if leader else None


def export(folder: Path, out: Path, data: Path | None = None) -> dict[str, Any]:
    """Exports a run's last checkpoint, finished or not. `data` is for a data set that has moved."""
    run, _ = load_checkpoint(folder)
    cache = Path(run.windows).parent if Path(run.windows).exists() else folder / "cache"
    return _finish(
        folder, prepare_corpus(run.config, data or Path(run.data), run.robot, cache), out
    )


def _finish(folder: Path, corpus: Corpus, out: Path) -> dict[str, Any]:
    run, tensors = load_checkpoint(folder)
    config = run.config
    policy = Policy(run.contract, config.policy)
    policy.load_state_dict(tensors["average"])
    contract = replace(
        run.contract,
        num_peaks=config.policy.num_peaks,
        parameters=sum(parameter.numel() for parameter in policy.parameters()),
        replan_rate=config.policy.replan_rate or min(REPLAN_RATE, run.contract.rate),
    )
    episodes = predict(policy, corpus)
    belief = msgspec.structs.asdict(calibrate(episodes, contract)) | config.belief
    contract = replace(contract, belief=convert_settings(belief, BeliefSettings, "'belief'"))
    held_out = corpus.windows.indices(corpus.held_out)
    picks = held_out[np.linspace(0, len(held_out) - 1, CHECKED_WINDOWS).astype(int)]
    difference = export_policy(policy, contract, to_tensors(corpus.windows.read(picks)), out)
    figures = write_report(folder, episodes, contract)
    return {"model": str(out), "steps": run.step, "onnx_difference": difference, **figures}


def _inherit(config: Config, parent: Run) -> Config:
    """`config` with the network, joints and cameras of the run being fine-tuned."""
    if config.policy not in (Config().policy, parent.config.policy):
        raise CtpError("Fine-tuning keeps the network. Remove the config's 'policy' section.")
    contract = parent.contract
    data = replace(
        config.data,
        cameras=tuple(camera.name for camera in contract.cameras),
        state=contract.state_names,
        actions=contract.action_names,
        image_width=parent.config.data.image_width,
    )
    policy = replace(parent.config.policy, rate=contract.rate, horizon=contract.horizon)
    return replace(config, data=data, policy=policy)


def _keep_normalisation(new: Contract, old: Contract) -> Contract:
    """The new data's ranges and thumbnails, with the scales that the weights were trained for."""
    if new.input_shapes() != old.input_shapes():
        raise CtpError(
            f"The run being fine-tuned takes {old.input_shapes()}, but this data gives "
            f"{new.input_shapes()}. Crop the cameras to match in the robot file."
        )
    state, action = (
        tuple(replace(n, mean=o.mean, scale=o.scale) for n, o in zip(*pair, strict=True))
        for pair in ((new.state, old.state), (new.action, old.action))
    )
    return replace(new, state=state, action=action, step_scales=old.step_scales)
