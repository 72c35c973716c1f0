"""How to act, given what has been seen: agents, priors and planning, without torch."""
