"""The ways of learning to explore. Each is one folder or file, and one line of `registry`."""
