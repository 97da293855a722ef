"""Measures the rig's sensitivity: over the field (`flat`), and in each band (`response`)."""
