"""Draws all figures of cubes, spectra, series and maps."""
