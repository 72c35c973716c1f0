"""`dpt eval`, for a task that is decided in batches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from baselines.batched.beliefs import Prior
from data_gen.io.jobs import JobFolder
from data_gen.io.storage import CODE_VERSION
from dpt.commands.checkpoints import Checkpoints
from dpt.commands.results_folder import write_results
from dpt.config.recipe import Recipe
from dpt.evaluation.agents import ReadyAgent
from dpt.evaluation.batched import UPDATES, BatchSet, Experience, tuned_rules, with_gain
from dpt.evaluation.comparison import entries, play
from dpt.evaluation.results import Entry, Results
from dpt.model.batched import BatchModel
from dpt.model.lineage import without_seeds


def play_in_batches(recipe: Recipe, records: Checkpoints, out: Path, jobs: JobFolder) -> None:
    """Where a table holds real outcomes, every agent plays a second time, for its gain."""
    # It needs more of SciPy than `dpt act` should wait for.
    from dpt.evaluation.predictive import predictive_check

    experience = Experience(recipe)
    prior = experience.prior
    test = experience.test
    is_binary = recipe.task.problem().binary_rewards
    models = [
        _ready(name, BatchModel.load(record).for_outcomes(is_binary), prior)
        for name, record in records.items()
    ]
    choices = [recipe.agents[label] for label in recipe.eval.agents]
    rules = tuned_rules(choices, prior, experience.validation, jobs)
    found = _scored(models + rules, test, jobs)

    if experience.has_outcomes:
        jobs = jobs.within("gain")
        # A rule is tuned apart for each score, unless the aim is neither of them.
        if experience.batching.aim == "reward":
            validation = replace(experience.validation, replays=True)
            rules = tuned_rules(choices, prior, validation, jobs)
        replayed = _scored(models + rules, replace(test, replays=True), jobs)
        found = list(map(with_gain, found, replayed))

    protocol = {"task": recipe.settings()["task"], **test.protocol()}
    protocol["batches"]["prior"] = prior._asdict()
    protocol["batches"]["check"] = predictive_check(prior, test.tests)
    write_results(recipe, Results(protocol, found), out)


def _scored(agents: Sequence[ReadyAgent], test: BatchSet, jobs: JobFolder) -> list[Entry]:
    play(agents, test, jobs)
    return entries(agents, test, jobs)


def _ready(name: str, model: BatchModel, fitted: Prior) -> ReadyAgent:
    """It holds no GPU, so it may play in any process, as a baseline does."""
    record = model.record
    details = {
        "checkpoint": record.fingerprint,
        "seed": record.recipe["seed"],
        "prior": "fitted" if model.prior == fitted else "its own",
        "training": record.training,
        "updates": UPDATES,
        "code_version": CODE_VERSION,
    }
    return ReadyAgent(name, model.agent, without_seeds(record.recipe), lambda _: dict(details))
