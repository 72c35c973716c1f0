"""Users' own families, agents and priors, and the checks on them.

A family is a `function` or a `subclass`. What a function gives is read by `returned`, and
`checked`, `intent`, `lookup` and `markov` each look for one kind of mistake. `splits` keeps the
test tasks out of training.
"""
