"""Measuring a rig. Each routine has one module, in `sensor`, `geometry` or `radiometry`.

There `measure_*` takes frames on a rig, `*_from_files` reads recorded ones, and both call `fit_*`.
"""
