"""From per-task results to means and standard errors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from baselines.protocol import Spaces
from dpt.config.agents import MODEL
from dpt.evaluation.results import FORMAT_VERSION, Entry, Results
from dpt.evaluation.scoring import Scores
from dpt.evaluation.statistics import Run, count_clusters, estimate, interval, tail_terms
from dpt.model.lineage import network_of

Summary = dict[str, Any]

STATISTICS = ("regret", "regret_minus_dpt", "worst_5_percent", "return", "last_return", "kl")


def pooled(entries: Sequence[Entry]) -> Scores:
    """Average training seeds on the same tasks, and join different tasks end to end."""
    return Scores.join([Scores.average(group) for group in _by_eval_seed(entries)])


def summarise_all(cases: Sequence[Results]) -> Summary:
    """Return the content of `summary.json`, for an evaluation or a study."""
    if "study" not in cases[0].protocol:
        return summarise(cases[0])
    return {
        "format_version": FORMAT_VERSION,
        "study": cases[0].protocol["study"],
        "cases": {case.protocol["case"]: summarise(case) for case in cases},
    }


def cases_of(summary: Summary) -> list[Summary]:
    return list(summary["cases"].values()) if "study" in summary else [summary]


def has_regret(summary: Summary) -> bool:
    return all(agent["regret"] for agent in summary["agents"].values())


def summarise(results: Results) -> Summary:
    """Summarise one comparison. Standard errors are over tasks."""
    agents = results.by_agent()
    model = pooled(agents[MODEL]) if MODEL in agents else None
    clusters = pooled(next(iter(agents.values()))).cluster
    has_seeds = any(len(entries) > 1 for entries in agents.values())
    # A thin log's runs say too little of their own spread to be resampled.
    has_seeds &= "least_stderr" not in results.protocol
    protocol = {
        k: v for k, v in results.protocol.items() if k not in ("curve_episodes", "cases")
    }
    return {
        "format_version": FORMAT_VERSION,
        "tasks": len(clusters),
        "distinct_tasks": count_clusters(clusters),
        **protocol,
        "eval_seeds": sorted({entry.eval_seed for entry in results.entries}),
        "agents": {
            name: _summarise_agent(entries, None if name == MODEL else model, protocol)
            | (_intervals(entries, agents.get(MODEL, [])) if has_seeds else {})
            for name, entries in agents.items()
        },
    }


def _summarise_agent(
    entries: Sequence[Entry], model: Scores | None, protocol: dict[str, Any]
) -> dict[str, Any]:
    scores, spaces = pooled(entries), Spaces.from_json(protocol["spaces"])
    measured = partial(estimate, clusters=scores.cluster)
    has_long_episodes = (spaces.horizon or 1) > 1 and not spaces.actors
    # Each seed has its own worst tasks, which averaging first would hide.
    tails = [
        np.mean([tail_terms(seed.regret) for seed in group], axis=0)
        for group in _by_eval_seed(entries)
    ]
    worst = measured(np.concatenate(tails))
    if worst and (count_clusters(scores.cluster) or len(scores.regret)) < 100:
        # A tail of fewer than five tasks says nothing of its own spread.
        worst["stderr"] = None
    sizes = protocol.get("sizes")
    return {
        "regret": measured(scores.regret),
        "regret_minus_dpt": measured(scores.regret - model.regret) if model else None,
        "worst_5_percent": worst,
        "return": _return(scores, protocol),
        "last_return": measured(scores.episode_returns[:, -1]) if has_long_episodes else None,
        "kl": measured(scores.kl),
        **({"by_size": _by_size(scores, model, sizes)} if sizes else {}),
        "mistakes": {
            f"{e:g}": measured(m)
            for e, m in zip(protocol["epsilons"], scores.mistakes.T, strict=True)
        },
        "prior": entries[0].details["prior"],
        "updates": entries[0].details["updates"],
        **({"network": network_of(entries[0].definition)} if _is_model(entries[0]) else {}),
        "definition": entries[0].definition,
        "runs": [
            {
                "eval_seed": e.eval_seed,
                "regret": estimate(e.scores.regret, e.scores.cluster),
                "return": _return(e.scores, protocol),
                **e.details,
            }
            for e in entries
        ],
    }


def _is_model(entry: Entry) -> bool:
    return "checkpoint" in entry.details


def _return(scores: Scores, protocol: dict[str, Any]) -> dict[str, Any] | None:
    """Runs that replay a thin log can agree by chance, so their error has a floor."""
    found = estimate(scores.returns, scores.cluster)
    return found and found | {"stderr": max(found["stderr"], protocol.get("least_stderr", 0))}


def _intervals(entries: Sequence[Entry], models: Sequence[Entry]) -> dict[str, Any]:
    runs = {
        "regret": [Run(e.eval_seed, e.scores.regret, e.scores.cluster) for e in entries],
        "return": [Run(e.eval_seed, e.scores.returns, e.scores.cluster) for e in entries],
        "regret_minus_dpt": [
            Run(e.eval_seed, e.scores.regret - model.scores.regret, e.scores.cluster)
            for e in entries
            for model in models
            if e.eval_seed == model.eval_seed and e.agent != MODEL
            if e.details.get("checkpoint") in (None, model.details.get("checkpoint"))
        ],
    }
    known = {key: each for key, each in runs.items() if each and estimate(each[0].values)}
    return {"interval": {key: interval(each) for key, each in known.items()}}


def _by_size(scores: Scores, model: Scores | None, sizes: Sequence[int]) -> dict[str, Any]:
    measured = partial(estimate, clusters=scores.cluster)
    return {
        str(size): {
            "suboptimality": measured(scores.curve[:, i]),
            "minus_dpt": measured(scores.curve[:, i] - model.curve[:, i]) if model else None,
            "return": measured(scores.episode_returns[:, i]),
        }
        for i, size in enumerate(sizes)
    }


def _by_eval_seed(entries: Sequence[Entry]) -> list[list[Scores]]:
    seeds = sorted({entry.eval_seed for entry in entries})
    return [[e.scores for e in entries if e.eval_seed == seed] for seed in seeds]
