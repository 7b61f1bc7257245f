"""What the controller is for. `model` has each of the FMU's variables, by name."""


def reward(model):
    """Hold the lower tank at its setpoint, and spill nothing."""
    return -abs(model["lower.level"] - model["setpoint"]) - 100 * model["overflow"]
