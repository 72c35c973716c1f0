"""Rebuild the fine-tuned checkpoints, and the tables of docs/finetuning.md.

Work is kept in runs/explorer, so the same command continues a stopped run.
"""

from functools import partial
from pathlib import Path
from typing import Any

from data_gen.parallel import in_parallel
from dpt import commands
from dpt.evaluation.summary import Summary
from dpt.evaluation.table import ranking, with_error
from experiments.explorer import picture
from experiments.explorer.plan import METHODS, PRETRAINED, RL2_REWARDS, SHIPPED, WORK, Model
from experiments.pages import ROOT, chosen_parts, fill, markdown_table
from experiments.pretrain import FOLDER, ship

PAGE = "docs/finetuning.md"
EVERY_SIZE = "bernoulli_bandit_finetuned"


def _trained(name: str, model: Model) -> Path:
    import torch

    # Rounding, and so the weights, depend on the number of threads.
    torch.set_num_threads(1)
    recipe, start = model.recipe(), model.start
    if start == "pretrain":
        start = WORK / name / "pretrained"
        commands.generate(recipe, WORK / name / "data")
        commands.train(recipe, WORK / name / "data", start)
    commands.finetune(recipe, WORK / name / "model", start)
    return WORK / name / "model"


def _method(name: str) -> Summary:
    recipe = METHODS[name].recipe({"eval.agents": []})
    return commands.evaluate(recipe, WORK / name / "eval", _trained(name, METHODS[name]))


def _at_size(pulls: int, arms: int, extra: dict[str, Any] | None = None) -> Summary:
    size = {"eval.episodes": pulls, "task.arms": arms, **(extra or {})}
    out = WORK / "sizes" / f"{arms}x{pulls}"
    return commands.evaluate(SHIPPED[EVERY_SIZE].recipe(size), out, FOLDER / EVERY_SIZE)


def _regret(agent: Summary) -> str:
    return f"{with_error(agent['regret'])} ({agent['worst_5_percent']['mean']:.1f})"


def _compare(block: str, summary: Summary) -> None:
    agents = {name: summary["agents"][name] for name in ranking(summary)}
    rows = [
        [f"`{n}`", _regret(a), with_error(a["regret_minus_dpt"])] for n, a in agents.items()
    ]
    fill(PAGE, block, markdown_table(["Agent", "Regret", "Minus dpt"], rows))


def checkpoints() -> None:
    for name, model in SHIPPED.items():
        ship(_trained(name, model), FOLDER / name)


def sizes() -> None:
    jobs = [partial(_at_size, *size) for size in RL2_REWARDS]
    rows, others = [], ("ucb_tuned", "sharpened_thompson", "thompson")
    for size, summary in zip(RL2_REWARDS, in_parallel(jobs, None, "Sizes"), strict=True):
        agents = summary["agents"]
        model, gittins = agents["dpt"], agents["gittins"]
        paired, regret = gittins["regret_minus_dpt"], gittins["regret"]["mean"]
        excess = (
            f"{-100 * paired['mean'] / regret:+.1f} ± {100 * paired['stderr'] / regret:.1f}%"
        )
        row = [*map(str, size), _regret(model), _regret(gittins), excess]
        row += [_regret(agents[name]) for name in others]
        rows.append([*row, with_error(model["return"]), str(RL2_REWARDS[size])])
    header = ["Pulls", "Arms", "Fine-tuned", "`gittins`", "Excess over it"]
    header += [*(f"`{name}`" for name in others), "Our reward", "RL²'s, published"]
    fill(PAGE, "sizes", markdown_table(header, rows[::-1]))


def two_arms() -> None:
    agents = ["bayes_optimal", "gittins", "ucb_tuned", "sharpened_thompson", "thompson"]
    _compare("two_arms", _at_size(60, 2, {"eval.agents": agents, "eval.tasks": 20_000}))


def gaussian() -> None:
    name = "gaussian_bandit_finetuned"
    summary = commands.evaluate(SHIPPED[name].recipe(), WORK / name / "eval", FOLDER / name)
    _compare("gaussian", summary)


def methods() -> None:
    rows = []
    for summary in in_parallel([partial(_method, name) for name in METHODS], None, "Methods"):
        model = summary["agents"]["dpt"]
        seconds = model["runs"][0]["training"]["seconds"]
        how = model["prior"].partition("; ")[2].replace("*", r"\*")
        rows.append([how[0].upper() + how[1:], _regret(model), f"{seconds:.0f} s"])
    fill(PAGE, "methods", markdown_table(["Model", "Regret", "Training"], rows))


def policy() -> None:
    picture.draw(
        PRETRAINED, FOLDER / EVERY_SIZE, ROOT / "experiments/results/explorer/policy.png"
    )


PARTS = {
    part.__name__: part for part in (checkpoints, sizes, two_arms, gaussian, methods, policy)
}

if __name__ == "__main__":
    for name in chosen_parts(__doc__, list(PARTS)):
        PARTS[name]()
