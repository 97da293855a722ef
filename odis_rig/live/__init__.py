"""The page of `odis live`, and its server on the loopback interface."""
