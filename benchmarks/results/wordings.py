"""Instructions that name a plate in ways that no demonstration's label does."""

# Used only for the report.
UNSEEN = (
    "Could you rest the cube on the SIDE-most plate?",
    "The SIDE dish is where that block should end up.",
    "Grab the little red object and leave it on the plate to the SIDE.",
    "cube -> SIDE plate",
    "Deposit the brick onto the SIDE tray.",
    "Serve it on the SIDE.",
    "Of the two plates, aim for the SIDE.",
    "Lift the die and lower it onto the SIDE disc.",
    "Position that cube atop the plate on the SIDE-hand side of the table.",
    "Make sure the block lands in the SIDE bowl!",
)
