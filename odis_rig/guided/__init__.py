"""The guided solver. It needs no training, and the other methods start from its result."""
