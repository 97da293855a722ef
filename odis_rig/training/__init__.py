"""Training of PDAUN on a user's cubes and on synthetic scenes. See `train.train_model`."""
