"""Runs in LeRobot's environment: times one ACT call, and prints its size and milliseconds as JSON.

Usage: act_call.py CAMERAS WIDTH HEIGHT JOINTS HORIZON
"""

import json
import os
import sys
import time
from statistics import median

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy

cameras, width, height, joints, horizon = map(int, sys.argv[1:])
inputs = {"observation.state": PolicyFeature(FeatureType.STATE, (joints,))}
for index in range(cameras):
    inputs[f"observation.images.{index}"] = PolicyFeature(FeatureType.VISUAL, (3, height, width))
config = ACTConfig(
    input_features=inputs,
    output_features={"action": PolicyFeature(FeatureType.ACTION, (joints,))},
    chunk_size=horizon,
    n_action_steps=horizon,
    pretrained_backbone_weights=None,
    device="cpu",
)
policy = ACTPolicy(config).eval()
batch = {name: torch.rand(1, *feature.shape) for name, feature in inputs.items()}


def call_ms(threads, bf16):
    torch.set_num_threads(threads)
    times = []
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        for _ in range(25):
            start = time.perf_counter()
            policy.predict_action_chunk(batch)
            times.append(time.perf_counter() - start)
    return 1e3 * median(times[5:])


settings = [(n, bf16) for n in {1, len(os.sched_getaffinity(0))} for bf16 in (False, True)]
parameters = sum(parameter.numel() for parameter in policy.parameters())
print(json.dumps({"ms": min(call_ms(*each) for each in settings), "parameters": parameters}))
