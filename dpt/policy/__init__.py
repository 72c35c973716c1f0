"""A trained network as an agent, in the user's own loop, and as advice on a log."""
