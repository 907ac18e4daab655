"""The policy on one machine and the robot on another: two network namespaces and a bad cable."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cable
import pytest
from live import Stack, patient_robot

DELAY, LOSS = 0.02, 0.005
# What docs/running.md advises, in a machine with shared memory of its own.
BOOT = (
    "mount -t tmpfs shm /dev/shm && echo 3 > /proc/sys/net/ipv4/ipfrag_time && echo up"
    " && exec sleep infinity"
)


@pytest.fixture
def stack(tmp_path):
    tools = all(map(shutil.which, ("ip", "unshare", "nsenter"))) and Path("/dev/net/tun").exists()
    if not tools or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("network namespaces need root, iproute2 and /dev/net/tun")
    with Stack(tmp_path) as stack:
        yield stack


def wrong_clock(setting):
    """The environment of a process whose wall clock is offset, and runs at another rate."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("wrong clocks need libfaketime")
    return {"LD_PRELOAD": str(library), "FAKETIME": setting, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def test_an_episode_over_a_slow_lossy_link_with_wrong_clocks_and_then_a_cut(stack):
    clocks = {"robot": wrong_clock("-600 x0.99"), "policy": wrong_clock("+3600 x1.01")}
    machines = {s: stack.spawn("unshare", "--net", "--mount", "sh", "-c", BOOT) for s in clocks}
    stack.wait(lambda: all("up" in machine.log for machine in machines.values()))
    pids = [machine.pid for machine in machines.values()]
    link = stack.spawn("unshare", "--net", sys.executable, cable.__file__, DELAY, LOSS, *pids)
    stack.wait(lambda: "plugged in" in link.log)

    # Under other topics, the launch file takes the simulator for a real robot.
    robot = patient_robot(stack.folder)
    robot.write_text(robot.read_text().replace("sim/", "driver/"))
    network = ["-u", "FASTRTPS_DEFAULT_PROFILES_FILE", "-u", "ROS_LOCALHOST_ONLY"]
    network += ["ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"]
    on = {s: ["nsenter", "-t", m.pid, "-n", "-m", "env", *network] for s, m in machines.items()}
    launches = {
        side: stack.launch(
            prefix=on[side], environment=clock, side=side, robot=robot, model="two_plates"
        )
        for side, clock in clocks.items()
    }
    simulator = stack.run("sim_node", prefix=on["robot"], robot=robot, autostart=True)

    stack.wait(lambda: "seed 0" in simulator.log, "an episode", timeout=90)
    assert "seed 0: success" in simulator.log, launches["robot"].log
    stack.wait(lambda: launches["robot"].log.count("is running") == 2)
    link.signal(signal.SIGUSR1)
    stack.wait(lambda: "seed 1: failure (policy)" in simulator.log)
    assert "heartbeat" in launches["robot"].log
    link.signal(signal.SIGUSR2)
    stack.wait(lambda: launches["robot"].log.count("is running") == 3, "the next episode")
    assert not stack.statuses
    assert "XMLPARSER" not in launches["policy"].log
