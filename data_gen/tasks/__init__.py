"""Families of tasks. `base` has the protocol, and `registry` names the built-in ones.

The user's function is run by `own`, read by `returned`, questioned by `intent` and stepped by
`listed`. The user's subclass is run by `own_class`, and `checked` checks what either gives.
"""
