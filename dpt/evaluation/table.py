"""The comparison in words and cells, shared by the terminal, the report and W&B."""

import math
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from baselines.protocol import Spaces
from dpt.config.agents import MODEL
from dpt.evaluation.summary import Summary, cases_of, has_regret

# A header and rows.
Cells = tuple[list[str], list[list[str]]]

HEADINGS = {
    "regret": "Regret",
    "regret_minus_dpt": f"Minus {MODEL}",
    "worst_5_percent": "Worst 5%",
    "return": "Return",
    "last_return": "Last episode",
    "kl": "KL",
}


def length_unit(summary: Summary) -> str:
    spaces = Spaces.from_json(summary["spaces"])
    if spaces.horizon is None or spaces.actors:
        return "steps"
    return "pulls" if spaces.is_bandit or spaces.observation_kind == "vector" else "episodes"


def title(summary: Summary) -> str:
    unit = length_unit(summary)
    length = summary["steps" if unit == "steps" else "episodes"]
    subject, run = summary["task"]["family"], f"{length:,} {unit}"
    if "sizes" in summary:
        run = f"offline from {summary['case']}"
    elif "assumed" in summary:
        subject = f"{summary['assumed']['family']}, {summary['case']}"
    return f"{subject}: {run}, {summary['tasks']:,} test tasks"


def ranking(summary: Summary) -> list[str]:
    key, sign = ("regret", 1) if has_regret(summary) else ("return", -1)
    return sorted(summary["agents"], key=lambda n: sign * summary["agents"][n][key]["mean"])


def with_error(value: dict[str, Any] | None) -> str:
    """Round to the second digit of the standard error."""
    if value is None:
        return ""
    error = value["stderr"]
    if error is None:
        return f"{value['mean']:,.2f}"
    digits = min(max(1 - math.floor(math.log10(error)), 0), 9) if error else 2
    return f"{value['mean']:,.{digits}f} ± {error:,.{digits}f}"


def tables(summary: Summary) -> list[Cells]:
    if "sizes" not in summary:
        return [table_rows(summary), *([mistake_rows(summary)] if has_regret(summary) else [])]
    shown = {"suboptimality": has_regret(summary), "return": length_unit(summary) != "pulls"}
    return [size_rows(summary, statistic) for statistic in shown if shown[statistic]]


def size_rows(summary: Summary, statistic: str) -> Cells:
    """Return an offline statistic, with a column for each size of context."""
    first, *others = map(str, summary["sizes"])
    header = [f"{statistic.capitalize()} after {length_unit(summary)}: {first}", *others]
    rows = []
    for name in ranking(summary):
        agent = summary["agents"][name]
        cells = [with_error(at[statistic]) for at in agent["by_size"].values()]
        rows.append([name, *cells, agent["prior"], agent["updates"]])
    return ["Agent", *header, "Prior", "Updates"], rows


def table_rows(summary: Summary) -> Cells:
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


def mistake_rows(summary: Summary) -> Cells:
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
    if "assumed" in summary:
        lines.append(f"Every agent assumes, and was tuned on: {_pairs(summary['assumed'])}.")
    if summary["spaces"]["actors"]:
        lines.append("Regret, return and mistakes are per actor.")
    if MODEL in agents:
        lines += _model_notes(agents[MODEL], offline="sizes" in summary)
    for name, agent in agents.items():
        if chosen := dict.fromkeys(_pairs(r["tuned"]) for r in agent["runs"] if "tuned" in r):
            tasks = agent["definition"]["tuning_tasks"]
            lines.append(
                f"{name} was tuned on {tasks:,} validation tasks: {'; '.join(chosen)}."
            )
    return lines


def _model_notes(model: dict[str, Any], offline: bool) -> list[str]:
    definition = model["definition"]
    lines, statistic = [], "regret" if model["regret"] else "return"
    if model["regret"] and not offline:
        lines.append(f'"Minus {MODEL}" is paired by task; above zero, the model is better.')
    if predicted := definition["model"].get("predicts"):
        what = "its collectors' actions" if predicted == "collector" else "rewards"
        lines.append(f"{MODEL} is a learned baseline here: it predicts {what}, not a*.")
    playing = (
        "its likeliest action" if offline else f"at temperature {definition['temperature']:g}"
    )
    if model["kl"]:
        lines.append("KL is from the exact posterior over a* to the model, per pull.")
    lines.append(
        f"{MODEL} uses the {definition['model']['encoding']} encoding, "
        f"{'playing ' * offline}{playing}; "
        f"it was pretrained on {_pairs(definition['task'])}."
    )
    for run in model["runs"]:
        cost = run["training"]
        lines.append(
            f"Training seed {run['seed']}: {statistic} {with_error(run[statistic])}"
            f"{' at the largest size,' * offline} after "
            f"{cost['step']:,} of {definition['train']['steps']:,} steps "
            f"({cost['tokens'] / 1e6:.1f}M tokens, "
            f"{cost['seconds']:.0f} s on {cost['device']})."
        )
    return lines


def _pairs(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def print_tables(summary: Summary) -> None:
    for case in cases_of(summary):
        _print_case(case)


def _print_case(summary: Summary) -> None:
    # Wider than any table, so that a narrow terminal never cuts a number short.
    console = Console(width=1000, markup=False, highlight=False, emoji=False)
    console.print(f"\n{title(summary)}", style="bold")
    for header, rows in tables(summary):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in header:
            is_text = heading in ("Agent", "Prior", "Updates")
            table.add_column(heading, justify="left" if is_text else "right")
        for row in rows:
            table.add_row(*map(Text, row), style="bold" if row[0] == MODEL else None)
        console.print(table)
    console.print("\n".join(notes(summary)))
