"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class CtpError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest valid name, or else all of them."""
    options = list(known)
    nearest = get_close_matches(name, options, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}." if options else "There are none to choose from."
