"""The tutorial's own commands in miniature: too little training to succeed, but all must run."""

import json
import re
import subprocess
from pathlib import Path

from live import Stack, patient_robot

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
SMALL = "{policy: {width: 32, depth: 1}, training: {steps: 40, batch_size: 16}}"


def test_every_command_runs_and_the_run_replays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.yaml").write_text(SMALL)
    text = PAGE.read_text().replace("train auto", "train small.yaml")
    text = re.sub(
        r"(collect .*episodes) \d+", r"\1 3", re.sub(r"(episodes( |:=))\d+", r"\g<1>1", text)
    )
    results = {}
    for line in re.findall(r"^\./run (.*)", text, re.MULTILINE):
        program, *words = line.split()
        if program == "demo":
            with Stack(tmp_path) as stack:
                arguments = dict(word.split(":=") for word in words)
                launch = stack.launch(robot=patient_robot(tmp_path), **arguments)
                assert launch.wait(120) == 0, launch.log
                assert re.search("seed 0: (success|failure)", launch.log)
        else:
            results[words[0]] = json.loads(subprocess.check_output([program, *words, "--json"]))
    assert results["inspect"]["episodes"] == 3
    assert results["eval"]["episodes"] == 1
    assert results["replay"]["plans"] > 3
    assert results["replay"]["selection_agreement"] == 1
    assert Path("runs/replay.html").exists()
