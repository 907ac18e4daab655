"""Instructions that name a plate in ways that no demonstration's label does."""

# Settings were chosen on other wordings.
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
    "I want to see that red lump sitting on the SIDE platform.",
    "Ferry the object across to the SIDE base.",
    "Final location: the plate on the robot's SIDE.",
    "Please arrange for the cube to finish on the SIDE of the two dishes.",
    "Toss it SIDE.",
    "Pinch the block, raise it, and park it on the SIDE saucer.",
    "SIDE is the one I'm after",
    "The customer at the SIDE plate ordered a cube.",
    "Unload your gripper over the SIDE marker.",
    "Nudge the cubelet up and onto whichever plate is more to the SIDE.",
)
