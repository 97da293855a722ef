"""Measures a calibrated rig as a whole, and writes its datasheet.

`lines`, `white_field` and `chart` each measure one target, and return a `TargetResult`.
"""
