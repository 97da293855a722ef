"""Fama-SDIP and its baseline GAP-TV, which need no training data.

Fama-SDIP (Zhao, Zhao, Ma, Chen and Arce) uses split Bregman to join the measurement with two
priors: sparsity in Symmlet-8 wavelets ⊗ the spectral DFT, and a U-Net that is fitted to this one
measurement. `coded` applies it to a CASSI frame, and `paired` to an ODIS capture.
"""
