"""The errors of a cube, and which of its pixels were measured. See docs/errors.md."""
