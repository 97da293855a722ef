"""What the camera does to any light: its dark signal and its noise."""
