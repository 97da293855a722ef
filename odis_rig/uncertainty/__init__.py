"""A cube's expected error and its measured map. See docs/explanation/errors.md."""
