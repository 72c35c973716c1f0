"""Rebuild experiments/regret/README.md, and the README's two tables.

Work is kept in runs/regret, so the same command continues a stopped run.
"""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from data_gen.io.parallel import in_parallel
from dpt import commands
from dpt.commands.report import write_report
from dpt.config.agents import MODEL
from dpt.evaluation.collapse import BETWEEN_EPISODES
from dpt.evaluation.merging import merge
from dpt.evaluation.results import Results, read_cases
from dpt.evaluation.statistics import estimate
from dpt.evaluation.summary import Summary, pooled
from dpt.reporting.table import ranking, title, with_error
from experiments.pages import chosen_parts, fill, markdown_table
from experiments.pretrain import FOLDER
from experiments.regret import headline
from experiments.regret.headline import RESULTS
from experiments.regret.plan import SUITES, WORK, trained_explorer

KEPT = "regret", "worst_5_percent", "return", "prior", "updates"
PAGE = "experiments/regret/README.md"


def play(name: str) -> Results:
    """The models share their test tasks, so the baselines need only one run."""
    suite, work = SUITES[name], WORK / name
    commands.evaluate(suite.recipe(), work / "baselines")
    parts = read_cases(work / "baselines")
    models = {
        f"{label}-{checkpoint}": (label, FOLDER / checkpoint)
        for label, checkpoints in suite.models.items()
        for checkpoint in checkpoints
    }
    for seed in range(suite.explorer_seeds):
        models[f"explorer-seed{seed}"] = "explorer", trained_explorer(name, seed)
    for folder, (label, checkpoint) in models.items():
        commands.evaluate(suite.recipe({"eval.agents": []}), work / folder, checkpoint)
        (alone,) = read_cases(work / folder)
        named = [replace(e, agent=e.agent.replace(MODEL, label)) for e in alone.entries]
        parts.append(Results(alone.protocol, named))
    return merge(parts)


def publish(name: str, results: Results) -> None:
    summary = _draw(name, results)
    if name == "river":
        shown = [entry for entry in results.entries if entry.agent in headline.DRAWN]
        _draw("headline", Results(results.protocol, shown))
    scores = {agent: pooled(entries) for agent, entries in results.by_agent().items()}
    rows, kept = [], {}
    for label in ranking(summary):
        agent, own = summary["agents"][label], scores[label]
        kept[label] = {key: agent[key] for key in KEPT}
        if "network" in agent:
            rival = _best_rival(summary, agent["updates"])
            lead = estimate(scores[rival].regret - own.regret, own.cluster)
            kept[label] |= {"network": agent["network"], "rival": rival, "lead": lead}
            kept[label] |= {"checkpoints": [run["checkpoint"] for run in agent["runs"]]}
        cells = [with_error(agent[key]) for key in ("regret", "worst_5_percent", "return")]
        rows.append([f"`{label}`", *cells, agent["prior"], agent["updates"], _tuned(agent)])
    headline.keep(name, kept)
    header = ["Agent", "Regret", "Worst 5%", "Return", "Prior", "Updates", "Tuned"]
    table, remarks = markdown_table(header, rows), _remarks(summary, kept)
    fill(PAGE, name, "\n\n".join(filter(None, [f"{title(summary)}.", table, remarks])))


def _draw(name: str, results: Results) -> Summary:
    with TemporaryDirectory() as scratch:
        summary = write_report([results], Path(scratch))
        shutil.copy(Path(scratch) / "regret.png", RESULTS / f"{name}.png")
    return summary


def _best_rival(summary: Summary, updates: str) -> str:
    """Return the best baseline that learns no more often than the model."""
    agents = summary["agents"]
    return next(
        name
        for name in ranking(summary)
        if "network" not in agents[name]
        and (updates == "every step" or agents[name]["updates"] in BETWEEN_EPISODES)
    )


def _tuned(agent: Summary) -> str:
    chosen = (run.get("tuned") or run.get("chosen") for run in agent["runs"])
    return "; ".join(", ".join(f"{k} {v}" for k, v in each.items()) for each in chosen if each)


def _remarks(summary: Summary, kept: Summary) -> str:
    lines = []
    for label, model in kept.items():
        if "network" in model:
            agent = summary["agents"][label]
            seeds = ", ".join(f"{run['regret']['mean']:,.2f}" for run in agent["runs"])
            lines.append(
                f"- `{label}` is a {model['network']}. `{model['rival']}` minus it, paired by "
                f"task: {with_error(model['lead'])}."
                + f" By training seed: {seeds}." * (len(agent["runs"]) > 1)
                + f" KL: {with_error(agent['kl'])}." * bool(agent["kl"])
            )
    if left_out := ", ".join(f"`{label}`" for label in summary.get("left_out", ())):
        lines.append(f"- Left out, as weaker agents whose sample collapsed: {left_out}.")
    return "\n".join(lines)


def _on_one_thread(name: str) -> Results:
    import torch

    torch.set_num_threads(1)
    return play(name)


if __name__ == "__main__":
    names = chosen_parts(__doc__, list(SUITES))
    jobs = [partial(_on_one_thread, name) for name in names]
    for name, results in zip(names, in_parallel(jobs, None, "Suites"), strict=True):
        publish(name, results)
    headline.publish()
