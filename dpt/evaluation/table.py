"""The comparison in words and cells, shared by the terminal, the report and W&B."""

import math
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from baselines.protocol import Spaces
from dpt.config.agents import MODEL
from dpt.evaluation.summary import Summary

HEADINGS = {
    "regret": "Regret",
    "regret_minus_dpt": f"Minus {MODEL}",
    "worst_5_percent": "Worst 5%",
    "return": "Return",
    "kl": "KL",
}


def length_unit(summary: Summary) -> str:
    spaces = Spaces.from_json(summary["spaces"])
    if spaces.horizon is None or spaces.actors:
        return "steps"
    return "pulls" if spaces.is_bandit or spaces.observation_kind != "index" else "episodes"


def title(summary: Summary) -> str:
    unit = length_unit(summary)
    length = summary["steps" if unit == "steps" else "episodes"]
    return f"{summary['task']['family']}: {length:,} {unit}, {summary['tasks']:,} test tasks"


def ranking(summary: Summary) -> list[str]:
    return sorted(summary["agents"], key=lambda n: summary["agents"][n]["regret"]["mean"])


def with_error(value: dict[str, Any] | None) -> str:
    """Round to the second digit of the standard error."""
    if value is None:
        return ""
    error = value["stderr"]
    if error is None:
        return f"{value['mean']:,.2f}"
    digits = min(max(1 - math.floor(math.log10(error)), 0), 9) if error else 2
    return f"{value['mean']:,.{digits}f} ± {error:,.{digits}f}"


def table_rows(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows, least regret first."""
    agents = summary["agents"]
    shown = [key for key in HEADINGS if any(agent[key] for agent in agents.values())]
    rows = [
        [
            name,
            *(with_error(agents[name][key]) for key in shown),
            agents[name]["prior"],
            agents[name]["updates"],
        ]
        for name in ranking(summary)
    ]
    return ["Agent", *(HEADINGS[key] for key in shown), "Prior", "Updates"], rows


def mistake_rows(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows for the number of steps that were not ε-optimal."""
    rows = [
        [name, *map(with_error, summary["agents"][name]["mistakes"].values())]
        for name in ranking(summary)
    ]
    return ["Agent", *(f"Steps with gap > {e:g}" for e in summary["epsilons"])], rows


def notes(summary: Summary) -> list[str]:
    """Return what a reader needs in order to interpret the table."""
    agents, seeds = summary["agents"], ", ".join(map(str, summary["eval_seeds"]))
    lines = [
        f"Task: {_pairs(summary['task'])}.",
        f"± is one standard error over tasks; test seed {seeds}.",
    ]
    if summary["spaces"]["actors"]:
        lines.append("Regret, return and mistakes are per actor.")
    if MODEL in agents:
        lines += _model_notes(agents[MODEL])
    for name, agent in agents.items():
        if chosen := dict.fromkeys(_pairs(r["tuned"]) for r in agent["runs"] if "tuned" in r):
            tasks = agent["definition"]["tuning_tasks"]
            lines.append(
                f"{name} was tuned on {tasks:,} validation tasks: {'; '.join(chosen)}."
            )
    return lines


def _model_notes(model: dict[str, Any]) -> list[str]:
    definition = model["definition"]
    lines = [f'"Minus {MODEL}" is paired by task; above zero, the model is better.']
    if model["kl"]:
        lines.append("KL is from the exact posterior over a* to the model, per pull.")
    lines.append(
        f"{MODEL} uses the {definition['model']['encoding']} encoding, "
        f"at temperature {definition['temperature']:g}; "
        f"it was pretrained on {_pairs(definition['task'])}."
    )
    for run in model["runs"]:
        cost = run["training"]
        lines.append(
            f"Training seed {run['seed']}: regret {with_error(run['regret'])} after "
            f"{cost['step']:,} of {definition['train']['steps']:,} steps "
            f"({cost['tokens'] / 1e6:.1f}M tokens, "
            f"{cost['seconds']:.0f} s on {cost['device']})."
        )
    return lines


def _pairs(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def print_table(summary: Summary) -> None:
    # Wider than any table, so that a narrow terminal never cuts a number short.
    console = Console(width=1000, markup=False, highlight=False, emoji=False)
    console.print(f"\n{title(summary)}", style="bold")
    for header, rows in (table_rows(summary), mistake_rows(summary)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in header:
            is_text = heading in ("Agent", "Prior", "Updates")
            table.add_column(heading, justify="left" if is_text else "right")
        for row in rows:
            table.add_row(*map(Text, row), style="bold" if row[0] == MODEL else None)
        console.print(table)
    console.print("\n".join(notes(summary)))
