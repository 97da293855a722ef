"""Trains PDAUN, on a user's cubes or on synthetic scenes. `train.train_model` is the entry."""
