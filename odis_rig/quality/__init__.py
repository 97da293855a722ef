"""The checks that give a capture its verdict. docs/reference/checks.md lists them.

Each check's module states its method and thresholds. The checks use the calibrated geometry, and
need no noise calibration. They first fit smooth, usual spectra. Before `curve`, `edges` or `sweep`
reports a fault, it also fits a sound rig under lines or any other spectrum. If that explains the
frames, no fault is reported.

The first sentence of a message must state the evidence, because the live page shows it alone.
"""
