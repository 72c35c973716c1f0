"""The generalist, which is trained once for every finite task. Start at `method`."""
