"""Does width matter? Two variants, two seeds each: `python examples/ablation.py [OUT]`.

The same is `dpt compare bernoulli_bandit --vary model.width=8,32 --seeds 2 --out DIR`.
"""

import sys
from pathlib import Path
from typing import Any

import dpt

SHORT = {"data.tasks": 2000, "train.steps": 150, "train.validation_tasks": 20}
SHORT |= {"eval.episodes": 30, "eval.tasks": 300, "eval.tune_temperature": False}


def main(out: str | Path, overrides: dict[str, Any] | None = None) -> dict[str, Any]:
    settings = SHORT | {"eval.agents": "thompson"} | (overrides or {})
    # With `seconds=10`, each would train for as long, instead of for as many steps.
    return dpt.compare(
        "bernoulli_bandit", {"model.width": [8, 32]}, out, seeds=2, overrides=settings
    )


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/ablation"))
