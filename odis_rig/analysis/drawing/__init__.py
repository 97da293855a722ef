"""Figures of cubes, spectra, series and maps.

Text from users is drawn with `parse_math=False`, so that a $ in a name is not read as mathematics.
"""
