"""How weights are found: the loop, optimizers, schedules, penalties and history."""
