"""The explorer, which is trained for one family. Start at `method`."""
