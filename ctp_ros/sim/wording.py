"""Draws an instruction from a pattern such as "(Put|Set) the (red |)cube down."."""

import re

import numpy as np


def draw_wording(pattern: str, rng: np.random.Generator) -> str:
    """Replaces each bracket, innermost first, by one of its alternatives."""
    count = 1
    while count:
        pattern, count = re.subn(r"\(([^()]*)\)", lambda m: rng.choice(m[1].split("|")), pattern)
    return pattern
