"""Reconstruction: corrects and checks a capture, runs a solver, and calibrates the cube."""
