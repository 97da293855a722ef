"""The torch tools that all solvers share: the choice of processor, and the optimiser."""
