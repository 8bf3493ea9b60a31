"""From gradients to new weights: optimizers, learning-rate schedules, and the EMA."""
