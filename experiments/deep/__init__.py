"""Deep exploration and DREAM."""
