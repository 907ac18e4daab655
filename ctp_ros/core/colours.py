"""The colour and the letter by which a behaviour is known wherever it is drawn."""

from string import ascii_uppercase

# Okabe and Ito's colours for colour-blind readers, the most distinct first. Their vermilion is
# late because it resembles a fault's red, and a violet stands for their black.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bff", "#f0e442")
UNLABELLED = "#909090"


def behaviour_colour(label: int) -> str:
    """The colour of one of `Decision.behaviours`, as #rrggbb."""
    return COLOURS[label % len(COLOURS)] if label >= 0 else UNLABELLED


def behaviour_name(label: int) -> str:
    """A to Z, then A2 and so on. A peak too light to be chosen has no name."""
    lap, letter = divmod(label, len(ascii_uppercase))
    return "" if label < 0 else ascii_uppercase[letter] + (str(lap + 1) if lap else "")
