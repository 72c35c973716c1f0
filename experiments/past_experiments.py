"""Learn a prior from a simulated history: `python -m experiments.past_experiments`.

The model is tested on held-out experiments, and on fresh tasks from the true family.
"""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from dpt import commands
from dpt.reporting.table import ranking, with_error
from experiments.pages import fill, markdown_table

WORK = Path("runs/past_experiments")


def doses(count: int, rng: np.random.Generator) -> Float[np.ndarray, "task dose"]:
    best, width, peak = rng.uniform([0, 0.2, 0.4], [1, 0.4, 0.9], (count, 3)).T[..., None]
    return peak * np.exp(-(((np.linspace(0, 1, 6) - best) / width) ** 2))


def write_history(path: Path, means: Float[np.ndarray, "task arm"], trials: np.ndarray) -> None:
    successes = np.random.default_rng(1).binomial(trials, means)
    rows = [f"drug {t},{a},{n},{successes[t, a]}" for (t, a), n in np.ndenumerate(trials)]
    path.write_text("\n".join(["task,arm,trials,successes", *rows]))


def _cell(agent: dict[str, Any]) -> list[str]:
    return [with_error(agent[key]) for key in ("regret", "regret_minus_dpt")]


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    rng, shared = np.random.default_rng(0), {"eval.tasks": 4000, "eval.episodes": 100}
    write_history(WORK / "history.csv", doses(300, rng), rng.integers(10, 201, (300, 6)))
    recipe = commands.load_recipe(
        "past_experiments", shared | {"task.file": str(WORK / "history.csv")}
    )
    held_out = commands.run(recipe, WORK / "run")
    recipe = commands.load_recipe("experiments.past_experiments:doses", shared)
    true = commands.evaluate(recipe, WORK / "true", WORK / "run" / "model")
    rows = [
        [f"`{name}`", *_cell(held_out["agents"][name]), *_cell(true["agents"][name])]
        for name in ranking(held_out)
    ]
    header = ["Agent", "Regret, 60 held-out experiments", "Minus dpt"]
    header += ["Regret, 4,000 fresh true tasks", "Minus dpt"]
    fill("experiments/past_experiments.md", "past_experiments", markdown_table(header, rows))
