"""Where light lands: the conjugate plane and the dispersion, from a grid under known lines."""
