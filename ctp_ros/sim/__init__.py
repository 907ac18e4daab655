"""Simulated tasks and their scripted demonstrators."""

import os

# Read when Mesa loads. Extra rasteriser threads only slow images this small.
os.environ.setdefault("LP_NUM_THREADS", "0")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
