"""Measures the camera's dark signal and its noise."""
