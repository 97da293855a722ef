"""The calibration routines. Each has one module, in `sensor`, `geometry` or `radiometry`.

In each, `measure_*` takes frames on a rig and `*_from_files` reads recorded frames. Both call
`fit_*`, which returns `Findings`. `keeping` stores those, and `marks` judges their values.
"""
