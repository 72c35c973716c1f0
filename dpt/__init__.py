"""Learning to act, and judging it. The commands are functions in `dpt.commands`."""
