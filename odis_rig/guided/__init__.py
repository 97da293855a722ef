"""The solver that needs no training, whose answer is also the start of the others."""
