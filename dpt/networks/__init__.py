"""The pieces of networks that several methods use."""
