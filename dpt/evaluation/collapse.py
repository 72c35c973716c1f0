"""Whether a sample of tasks stood for the posterior, so that its agent's row can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines.sample_agent import Support
from dpt.evaluation.results import Entry, Results

# The detail, and the key of `summary.json`, that describes an agent's sample.
SAMPLE = "sample"
# Below this effective size, a run's weights rest on one or two tasks.
FEWEST = 3
# The largest shares of runs that may end so. Within these, Thompson sampling's regret on
# Bernoulli bandits was the exact posterior's; at twice the first, it was up to 14% more.
# A run that rules out every task goes on with a wrong one, and a few can make the mean.
LIMITS = {"collapsed": 0.25, "ruled_out": 0.01}
# Only baselines with these `updates` are fair rivals of a model that learns once an episode.
BETWEEN_EPISODES = ("every episode", "never")


def describe(support: Support) -> dict[str, float]:
    """Weights that rest on a run's own task have found it, and have not collapsed."""
    sizes = support.effective_size
    return {
        "effective_size": float(np.median(sizes)),
        "collapsed": float(np.mean((sizes < FEWEST) & ~support.is_sampled)),
        "ruled_out": float(np.mean(sizes == 0)),
    }


def sample_of(entries: Sequence[Entry]) -> dict[str, Any]:
    """Average an agent's descriptions over its test seeds. It is empty without a sample."""
    found = [entry.details[SAMPLE] for entry in entries if SAMPLE in entry.details]
    tasks = [len(entry.scores.returns) for entry in entries if SAMPLE in entry.details]
    keys = found[0] if found else ()
    return {k: float(np.average([each[k] for each in found], weights=tasks)) for k in keys}


def has_collapsed(sample: dict[str, Any]) -> bool:
    return any(sample.get(key, 0) > limit for key, limit in LIMITS.items())


def shown(results: Results) -> dict[str, list[Entry]]:
    """Return the agents that tables and figures show. The results keep the others too.

    A collapsed sample says little of the true prior, but its agent's regret is real. So it
    stays wherever it is the strongest rival of a row that can be trusted.
    """
    agents = results.by_agent()
    collapsed = {name for name, entries in agents.items() if has_collapsed(sample_of(entries))}
    if not collapsed:
        return agents
    if len(collapsed) == len(agents):
        return {}
    baselines = [name for name, entries in agents.items() if not entries[0].is_model]
    between_episodes = [
        name for name in baselines if agents[name][0].details["updates"] in BETWEEN_EPISODES
    ]

    def regret(name: str) -> float:
        return np.concatenate([entry.scores.regret for entry in agents[name]]).mean()

    strongest = {min(group, key=regret) for group in (baselines, between_episodes) if group}
    return {name: each for name, each in agents.items() if name not in collapsed - strongest}
