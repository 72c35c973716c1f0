"""From per-task results to means and standard errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from dpt.config.agents import MODEL
from dpt.evaluation.results import FORMAT_VERSION, Entry, Results
from dpt.evaluation.scoring import Scores

Summary = dict[str, Any]

STATISTICS = ("regret", "regret_minus_dpt", "worst_5_percent", "return", "kl")


def estimate(values: Float[np.ndarray, " sample"]) -> dict[str, float]:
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


def summarise(results: Results) -> Summary:
    """Return the content of `summary.json`. Standard errors are over tasks."""
    agents = results.by_agent()
    model = pooled(agents[MODEL]) if MODEL in agents else None
    protocol = {k: v for k, v in results.protocol.items() if k != "curve_episodes"}
    return {
        "format_version": FORMAT_VERSION,
        "tasks": len(pooled(next(iter(agents.values()))).returns),
        **protocol,
        "eval_seeds": sorted({entry.eval_seed for entry in results.entries}),
        "agents": {
            name: _summarise_agent(
                entries, None if name == MODEL else model, protocol["epsilons"]
            )
            for name, entries in agents.items()
        },
    }


def _summarise_agent(
    entries: Sequence[Entry], model: Scores | None, epsilons: Sequence[float]
) -> dict[str, Any]:
    scores = pooled(entries)
    # Each seed has its own worst tasks, which averaging first would hide.
    tails = [
        np.mean([tail_terms(seed.regret) for seed in group], axis=0)
        for group in _by_eval_seed(entries)
    ]
    worst: dict[str, Any] = estimate(np.concatenate(tails))
    if len(scores.regret) < 100:
        # A tail of fewer than five tasks says nothing of its own spread.
        worst["stderr"] = None
    return {
        "regret": estimate(scores.regret),
        "regret_minus_dpt": estimate(scores.regret - model.regret) if model else None,
        "worst_5_percent": worst,
        "return": estimate(scores.returns),
        "kl": None if np.isnan(scores.kl).any() else estimate(scores.kl),
        "mistakes": {
            f"{e:g}": estimate(m) for e, m in zip(epsilons, scores.mistakes.T, strict=True)
        },
        "prior": entries[0].details["prior"],
        "updates": entries[0].details["updates"],
        "definition": entries[0].definition,
        "runs": [
            {"eval_seed": e.eval_seed, "regret": estimate(e.scores.regret), **e.details}
            for e in entries
        ],
    }


def _by_eval_seed(entries: Sequence[Entry]) -> list[list[Scores]]:
    seeds = sorted({entry.eval_seed for entry in entries})
    return [[e.scores for e in entries if e.eval_seed == seed] for seed in seeds]
