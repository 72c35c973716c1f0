"""The user's own method, as in `model.kind=mine:Method`. Start at `method`."""
