"""Scores of methods, cameras and single cubes against known true cubes."""
