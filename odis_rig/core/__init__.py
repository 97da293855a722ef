"""Immutable values, units and errors. Nothing here reads or writes files or devices."""
