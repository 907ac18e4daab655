"""The record of one replan, as published on ctp/belief and stored in bags.

The message is a DiagnosticArray stamped with the observation's stamp. Its one status holds a
key per field, each value in JSON.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from ctp_ros.core.contract import BeliefSettings
from ctp_ros.core.types import Decision, Floats, Peaks


@dataclass(frozen=True)
class Plan:
    """A decision, with what is needed to show it and to make it again.

    Attributes:
        sequence: Counts replans since the belief was last reset.
        draw: The uniform random number that the decoder was given.
        speed: The speed scale in force.
        state: The observation's (history, state joints) positions.
        frame_stamps: The stamp of the frame taken from each camera.
        action_scales: (H, D) factors that turn a peak's scale into each joint's unit.
        latencies: Seconds spent in each stage, in order.
    """

    decision: Decision
    sequence: int
    draw: float
    speed: float
    settings: BeliefSettings
    state: Floats
    frame_stamps: Mapping[str, float]
    action_scales: Floats
    latencies: Mapping[str, float]
    instruction: str = ""

    @property
    def stamp(self) -> float:
        return float(self.decision.peaks.times[0])


_encoder = msgspec.json.Encoder(enc_hook=lambda array: array.tolist())


def plan_to_pairs(plan: Plan) -> list[tuple[str, str]]:
    """The keys and values of a plan's message. Trajectories are rounded to 1e-6."""
    flat = {**vars(plan.decision), **vars(plan.decision.peaks), **vars(plan)}
    del flat["decision"], flat["peaks"]
    if not plan.instruction:
        del flat["instruction"]
    for key in ("trajectories", "action_scales"):
        flat[key] = flat[key].astype(np.float64).round(6)
    return [(key, _encoder.encode(value).decode()) for key, value in flat.items()]


def plan_from_message(message: Any) -> Plan:
    """The plan in a ctp/belief message, from rclpy or from a bag."""
    flat = {pair.key: msgspec.json.decode(pair.value) for pair in message.status[0].values}
    flat["instruction"] = str(flat.get("instruction", ""))
    for key, value in flat.items():
        if isinstance(value, list):
            flat[key] = tuple(value) if key in ("names", "behaviours") else np.array(value, float)
    flat["settings"] = msgspec.convert(flat["settings"], BeliefSettings)
    flat["peaks"] = Peaks(*(flat[field.name] for field in fields(Peaks)))
    flat["decision"] = Decision(*(flat[field.name] for field in fields(Decision)))
    return Plan(*(flat[field.name] for field in fields(Plan)))
