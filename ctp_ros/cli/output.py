"""Prints a command's result, for people or as JSON."""

import argparse
import json
from collections.abc import Mapping
from typing import Any


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_result(result: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(result, indent=2) if as_json else "\n".join(_lines(result, "")))


def _lines(result: Mapping[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in result.items():
        label = f"{indent}{key}:"
        if isinstance(value, Mapping):
            lines += [label, *_lines(value, indent + "  ")]
        elif isinstance(value, list):
            lines += [label, *(f"{indent}  - {item}" for item in value)]
        else:
            lines.append(f"{label} {value:.4g}" if isinstance(value, float) else f"{label} {value}")
    return lines
