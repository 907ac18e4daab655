"""Finds the models and configs that ship with the package."""

from pathlib import Path

from ctp_ros.core.errors import CtpError, suggest


def share_dir() -> Path:
    """The folder that holds models/, config/ and launch/: a checkout, or an installed share."""
    for parent in Path(__file__).resolve().parents[2:]:
        for folder in (parent / "share" / "ctp_ros", parent):
            if (folder / "launch" / "dual_arm.launch.py").is_file():
                return folder
    raise CtpError("The files that ship with ctp_ros are missing. Install the package again.")


def find_file(name: str | Path, what: str, folder: str, suffix: str) -> Path:
    """Resolves `name` as a path, or else as the name of a file shipped in `folder`."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    shipped = {file.stem: file for file in sorted((share_dir() / folder).glob(f"*{suffix}"))}
    if str(name) in shipped:
        return shipped[str(name)]
    raise CtpError(
        f"There is no {what} '{name}'. Give the path of a {suffix} file or a shipped name. "
        + suggest(str(name), shipped)
    )
