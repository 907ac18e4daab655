"""Types, the model contract, the robot file and observation assembly."""
