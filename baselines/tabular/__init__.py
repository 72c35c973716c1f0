"""Agents for MDPs with finitely many states and actions.

An agent's file holds its options and its formula. The planners that several share are:

- `planner`: dense tables, solved exactly. `optimism` builds them for R-max and MBIE-EB.
- `sparse`: tables of the successors that were seen, for many states. On them,
  `bonus_planner` follows a mean model with bonuses, and `sampled_planner` posterior draws.
- `confidence` and `bracket`: upper bounds on values, and upper and lower ones together.
"""
