"""Two models in one table, paired by task: `python examples/several_models.py [OUT]`.

The last step is `dpt eval bernoulli_bandit --model small=DIR --model large=DIR --out DIR`.
"""

import sys
from pathlib import Path
from typing import Any

import dpt

SHORT = {"data.tasks": 2000, "train.steps": 150, "train.validation_tasks": 20}
SHORT |= {"eval.episodes": 30, "eval.tasks": 300, "eval.tuning_tasks": 50}


def main(out: str | Path, overrides: dict[str, Any] | None = None) -> dict[str, Any] | None:
    out, settings = Path(out), SHORT | {"eval.agents": "thompson"} | (overrides or {})
    recipe = dpt.load_recipe("bernoulli_bandit", settings)
    dpt.generate(recipe, out / "data")
    for name, width in {"small": 8, "large": 32}.items():
        sized = dpt.load_recipe("bernoulli_bandit", settings | {"model.width": width})
        dpt.train(sized, out / "data", out / name)
    # Every other row is paired against the first model.
    return dpt.evaluate(recipe, out / "eval", {"small": out / "small", "large": out / "large"})


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/several_models"))
