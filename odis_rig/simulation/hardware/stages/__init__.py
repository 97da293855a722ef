"""Simulated stage controllers that use their makers' serial protocols."""
