"""One policy call, from camera frames to a decision, beside LeRobot's ACT on the same cameras."""

import json
import subprocess
from itertools import cycle
from pathlib import Path

from benchmarks.peers import lerobot_python
from benchmarks.rows import Options, Row, median_ms
from ctp_ros.core.types import Frame, JointReading
from ctp_ros.evaluation.rollout import Rollout, Timing
from ctp_ros.runtime.agent import Agent
from ctp_ros.runtime.session import Session
from ctp_ros.sim.tasks import make_task


def our_call(model: str | Path) -> tuple[float, float]:
    """Milliseconds for the whole call and for the network alone, over one simulated episode."""
    agent, task = Agent(Session(model, "cpu")), make_task("two_plates")
    sensed = []

    def watch(decision: object) -> None:
        if decision:
            frames = [Frame(task.time, name, task.render(name)) for name in task.cameras]
            sensed.append((JointReading(task.time, task.joint_names, task.positions()), frames))

    Rollout(agent, task, Timing()).run(0, watch)
    inputs = cycle(sensed)

    def call() -> None:
        reading, frames = next(inputs)
        if reading is sensed[0][0]:
            agent.observer.joints.clear()
        agent.observer.joints.add(reading)
        agent.plan(agent.observer.observe(reading.stamp, frames), 0.5).prefix(0.35)

    observation = agent.observer.observe(0.0, sensed[0][1])
    return median_ms(call, 1000), median_ms(lambda: agent.session.run(observation), 1000)


def run(options: Options) -> list[Row]:
    contract = Session("two_plates", "cpu").contract
    camera = contract.cameras[0]
    sizes = (
        len(contract.cameras),
        camera.width,
        camera.height,
        len(contract.action),
        contract.horizon,
    )
    script = Path(__file__).parent / "lerobot_side" / "act_call.py"
    act = json.loads(subprocess.check_output([lerobot_python(), script, *map(str, sizes)]))
    whole, network = our_call("two_plates")
    return [
        Row("two_plates call against ACT", "ms", whole, act["ms"], act["ms"] / whole, "10 times"),
        Row("two_plates call, outside the network", "ms", whole - network),
        Row("parameters", "millions", contract.parameters / 1e6, act["parameters"] / 1e6),
    ]
