"""Rebuild the fine-tuned checkpoints, and the tables of experiments/explorer/README.md.

Work is kept in runs/explorer, so the same command continues a stopped run.
"""

from functools import partial
from pathlib import Path

from data_gen.io.parallel import in_parallel
from dpt import commands
from dpt.evaluation.summary import Summary
from dpt.reporting.table import with_error
from experiments.explorer import policy, visits
from experiments.explorer.plan import (
    EVERY_SIZE,
    METHODS,
    PRETRAINED,
    RL2_REWARDS,
    SHIPPED,
    WORK,
    Model,
)
from experiments.pages import chosen_parts, fill, markdown_table
from experiments.pretrain import FOLDER, ship

PAGE = "experiments/explorer/README.md"
RESULTS = Path(__file__).parent / "results"


def _trained(name: str, model: Model) -> Path:
    import torch

    # Rounding, and so the weights, depend on the number of threads.
    torch.set_num_threads(1)
    recipe, start = model.recipe(), model.start
    if isinstance(start, Model):
        start = _trained(f"{name}_start", start)
    elif start == "pretrain":
        start = WORK / name / "pretrained"
        commands.generate(recipe, WORK / name / "data")
        commands.train(recipe, WORK / name / "data", start)
    commands.finetune(recipe, WORK / name / "model", start)
    return WORK / name / "model"


def _method(name: str) -> Summary:
    recipe = METHODS[name].recipe({"eval.agents": []})
    return commands.evaluate(recipe, WORK / name / "eval", _trained(name, METHODS[name]))


def _at_size(pulls: int, arms: int) -> Summary:
    recipe = SHIPPED[EVERY_SIZE].recipe({"eval.episodes": pulls, "task.arms": arms})
    return commands.evaluate(recipe, WORK / "sizes" / f"{arms}x{pulls}", FOLDER / EVERY_SIZE)


def _regret(agent: Summary) -> str:
    return f"{with_error(agent['regret'])} ({agent['worst_5_percent']['mean']:,.1f})"


def rebuild(name: str) -> None:
    ship(_trained(name, SHIPPED[name]), FOLDER / name)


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


def methods() -> None:
    rows = []
    for summary in in_parallel([partial(_method, name) for name in METHODS], None, "Methods"):
        model = summary["agents"]["dpt"]
        seconds = model["runs"][0]["training"]["seconds"]
        how = model["prior"].partition("; ")[2].replace("*", r"\*")
        rows.append([how[0].upper() + how[1:], _regret(model), f"{seconds:.0f} s"])
    fill(PAGE, "methods", markdown_table(["Model", "Regret", "Training"], rows))


def pictures() -> None:
    policy.draw(PRETRAINED, FOLDER / EVERY_SIZE, RESULTS / "policy.png")
    visits.draw(RESULTS / "visits.png")


PARTS = {
    **{name: partial(rebuild, name) for name in SHIPPED},
    **{part.__name__: part for part in (sizes, methods, pictures)},
}

if __name__ == "__main__":
    for name in chosen_parts(__doc__, list(PARTS)):
        PARTS[name]()
