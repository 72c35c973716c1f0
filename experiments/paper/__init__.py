"""The DPT paper's experiments, beside its figures."""
