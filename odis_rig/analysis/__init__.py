"""Analysis of cubes: spectra, quantities, maps, series, figures and exports."""
