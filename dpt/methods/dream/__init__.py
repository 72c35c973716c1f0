"""DREAM (Liu et al. 2021). Start at `method`."""
