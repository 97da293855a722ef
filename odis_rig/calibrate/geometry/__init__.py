"""Measures the conjugate plane and the dispersion, from a grid that is lit by known lines.

An "opening" is one pinhole or slit of the grid, and its "streak" is its dispersed image. The
"pivot" is the middle wavelength of the range. `dispersion` gives an overview of the fit.
"""
