"""`ctp export`"""

import argparse
from pathlib import Path

from ctp_ros.cli.output import add_json_option, print_result
from ctp_ros.core.errors import CtpError

EXAMPLE = "ctp export runs/first --out early.onnx"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="the --out of 'ctp train'")
    parser.add_argument("--out", type=Path, help="the file to write (default: RUN/policy.onnx)")
    parser.add_argument("--data", type=Path, help="the run's demonstrations, if they have moved")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out or arguments.folder / "policy.onnx"
    if out.exists():
        raise CtpError(f"{out} already exists. Remove it, or choose another --out.")

    from ctp_ros.learning.pipeline import export

    print_result(export(arguments.folder, out, arguments.data), arguments.json)
