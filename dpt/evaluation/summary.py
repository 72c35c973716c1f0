"""From per-task results to means and standard errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from baselines.protocol import Spaces
from dpt.config.agents import MODEL
from dpt.evaluation.bootstrap import interval
from dpt.evaluation.results import FORMAT_VERSION, Entry, Results
from dpt.evaluation.scoring import Scores

Summary = dict[str, Any]

STATISTICS = ("regret", "regret_minus_dpt", "worst_5_percent", "return", "last_return", "kl")


def estimate(values: Float[np.ndarray, " sample"]) -> dict[str, Any] | None:
    """Return the mean and its standard error, or None for what was not measured."""
    if np.isnan(values).any():
        return None
    stderr = values.std(ddof=1) / np.sqrt(len(values))
    return {"mean": float(values.mean()), "stderr": float(stderr)}


def tail_terms(regret: Float[np.ndarray, " task"]) -> Float[np.ndarray, " task"]:
    """Return one term per task whose mean is that of the worst 5% of tasks.

    Their spread gives its standard error (Rockafellar and Uryasev's form of the CVaR).
    """
    threshold = np.quantile(regret, 0.95, method="inverted_cdf")
    return threshold + np.maximum(regret - threshold, 0) / 0.05


def pooled(entries: Sequence[Entry]) -> Scores:
    """Average training seeds on the same tasks, and join different tasks end to end."""
    return Scores.join(
        [
            Scores(*(np.mean(c, axis=0) for c in zip(*group, strict=True)))
            for group in _by_eval_seed(entries)
        ]
    )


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
    has_seeds = any(len(entries) > 1 for entries in agents.values())
    protocol = {
        k: v for k, v in results.protocol.items() if k not in ("curve_episodes", "cases")
    }
    return {
        "format_version": FORMAT_VERSION,
        "tasks": len(pooled(next(iter(agents.values()))).returns),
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
    has_long_episodes = (spaces.horizon or 1) > 1 and not spaces.actors
    # Each seed has its own worst tasks, which averaging first would hide.
    tails = [
        np.mean([tail_terms(seed.regret) for seed in group], axis=0)
        for group in _by_eval_seed(entries)
    ]
    worst = estimate(np.concatenate(tails))
    if worst and len(scores.regret) < 100:
        # A tail of fewer than five tasks says nothing of its own spread.
        worst["stderr"] = None
    return {
        "regret": estimate(scores.regret),
        "regret_minus_dpt": estimate(scores.regret - model.regret) if model else None,
        "worst_5_percent": worst,
        "return": estimate(scores.returns),
        "last_return": estimate(scores.episode_returns[:, -1]) if has_long_episodes else None,
        "kl": estimate(scores.kl),
        **(
            {"by_size": _by_size(scores, model, protocol["sizes"])}
            if "sizes" in protocol
            else {}
        ),
        "mistakes": {
            f"{e:g}": estimate(m)
            for e, m in zip(protocol["epsilons"], scores.mistakes.T, strict=True)
        },
        "prior": entries[0].details["prior"],
        "updates": entries[0].details["updates"],
        "definition": entries[0].definition,
        "runs": [
            {
                "eval_seed": e.eval_seed,
                "regret": estimate(e.scores.regret),
                "return": estimate(e.scores.returns),
                **e.details,
            }
            for e in entries
        ],
    }


def _intervals(entries: Sequence[Entry], models: Sequence[Entry]) -> dict[str, Any]:
    runs = {
        "regret": [(e.eval_seed, e.scores.regret) for e in entries],
        "return": [(e.eval_seed, e.scores.returns) for e in entries],
        "regret_minus_dpt": [
            (e.eval_seed, e.scores.regret - model.scores.regret)
            for e in entries
            for model in models
            if e.eval_seed == model.eval_seed and e.agent != MODEL
        ],
    }
    known = {key: each for key, each in runs.items() if each and estimate(each[0][1])}
    return {"interval": {key: interval(each) for key, each in known.items()}}


def _by_size(scores: Scores, model: Scores | None, sizes: Sequence[int]) -> dict[str, Any]:
    return {
        str(size): {
            "suboptimality": estimate(scores.curve[:, i]),
            "minus_dpt": estimate(scores.curve[:, i] - model.curve[:, i]) if model else None,
            "return": estimate(scores.episode_returns[:, i]),
        }
        for i, size in enumerate(sizes)
    }


def _by_eval_seed(entries: Sequence[Entry]) -> list[list[Scores]]:
    seeds = sorted({entry.eval_seed for entry in entries})
    return [[e.scores for e in entries if e.eval_seed == seed] for seed in seeds]
