"""What a notebook gets from a command: `python examples/notebook.py [OUT]`."""

import sys
from pathlib import Path
from typing import Any

import dpt

SHORT = {"eval.agents": "thompson, ucb, random", "eval.episodes": 100, "eval.tasks": 500}


def main(out: str | Path, overrides: dict[str, Any] | None = None) -> dict[str, Any]:
    recipe = dpt.load_recipe("bernoulli_bandit", SHORT | (overrides or {}))
    result = dpt.evaluate(recipe, out)

    # As a cell's last line, `result` shows its tables and figures.
    print(result)
    # It is the dict in summary.json...
    print(result["agents"]["thompson"]["regret"])
    # ...and it gives the rows of table.csv.
    print(result.to_pandas().set_index("agent")[["regret", "regret_stderr"]])
    return result


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/notebook")
