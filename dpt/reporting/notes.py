"""The remarks under a table."""

from typing import Any

from dpt.config.agents import FACTS, MODEL, TUNED_MODEL
from dpt.evaluation.summary import Summary
from dpt.model.folder import planned_steps
from dpt.model.lineage import signal, stages
from dpt.reporting.table import with_error


def notes(summary: Summary) -> list[str]:
    """Return what a reader needs in order to interpret the table."""
    agents, seeds = summary["agents"], ", ".join(map(str, summary["eval_seeds"]))
    distinct = summary.get("distinct_tasks") or summary["tasks"]
    units = f"the {distinct:,} distinct tasks" if distinct < summary["tasks"] else "tasks"
    if distinct == 1:
        units = "runs on the one test task, and says nothing of any other"
    lines = [
        f"Task: {_pairs(summary['task'])}.",
        f"± is one standard error over {units}; test seed {seeds}.",
    ]
    if remark := summary.get("replay") or summary["task"].get(FACTS, {}).get("remark"):
        lines.append(remark)
    if any("interval" in agent for agent in agents.values()):
        lines.append(
            "Intervals resample both seeds and tasks. Few seeds understate their own luck."
        )
    if "assumed" in summary:
        lines.append(f"Every agent assumes, and was tuned on: {_pairs(summary['assumed'])}.")
    if summary["spaces"]["actors"]:
        lines.append("Regret, return and mistakes are per actor.")
    if MODEL in agents:
        lines += _model_notes(agents[MODEL], offline="sizes" in summary)
    for name, agent in agents.items():
        if name == "dream" and "checkpoint" in agent["runs"][0]:
            lines.append(f"{name} was meta-trained on {_pairs(agent['definition']['task'])}.")
            lines += _training_notes(agent, offline=False)
        if chosen := dict.fromkeys(_pairs(r["tuned"]) for r in agent["runs"] if "tuned" in r):
            tasks = agent["definition"]["tuning_tasks"]
            subject = (
                f"{name} is {MODEL} at another temperature, and"
                if name == TUNED_MODEL
                else name
            )
            lines.append(
                f"{subject} was tuned on {tasks:,} validation tasks: {'; '.join(chosen)}."
            )
    return lines


def _model_notes(model: dict[str, Any], offline: bool) -> list[str]:
    definition = model["definition"]
    lines = []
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
        f"{MODEL} is a {model['network']}, "
        f"{'playing ' * offline}{playing}; "
        f"it was {', then '.join(map(_stage, stages(definition)))}."
    )
    return lines + _training_notes(model, offline)


def _training_notes(model: dict[str, Any], offline: bool) -> list[str]:
    lines, statistic = [], "regret" if model["regret"] else "return"
    for run in model["runs"]:
        cost = run["training"]
        lines.append(
            f"Training seed {run['seed']}: {statistic} {with_error(run[statistic])}"
            f"{' at the largest size,' * offline} after "
            f"{cost['step']:,} of {planned_steps(model['definition']):,} steps ({_cost(cost)})."
        )
    return lines


def _stage(stage: dict[str, Any]) -> str:
    if "finetune" not in stage:
        return f"pretrained on {_pairs(stage['task'])}"
    tasks = "a mix of tasks" if stage["finetune"]["mix"] else _pairs(stage["task"])
    return f"{'fine-tuned' if stage['start'] else 'trained'} with {signal(stage)} on {tasks}"


def _cost(cost: dict[str, Any]) -> str:
    own = f"{cost['tokens'] / 1e6:.1f}M tokens, {cost['seconds']:.0f} s on {cost['device']}"
    return f"{own}; before that, {_cost(cost['start'])}" if "start" in cost else own


def _pairs(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items() if key != FACTS)
