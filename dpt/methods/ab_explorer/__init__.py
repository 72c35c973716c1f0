"""The explorer for A/B tests, which splits each batch of traffic."""
