"""Learning from the Upworthy Research Archive."""
