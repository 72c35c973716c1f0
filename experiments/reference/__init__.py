"""Each baseline beside its reference figure: `python -m experiments.reference`."""
