"""Measuring a calibrated rig as a whole, and its datasheet.

`lines`, `white_field` and `chart` each measure one target, and give `Measured` readings.
"""
