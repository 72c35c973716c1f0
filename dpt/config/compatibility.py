"""Refusing settings that do not suit the task, where only some commands use them."""

from baselines.deep.agents import DeepBaseline
from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.tasks.base import Family
from data_gen.tasks.markov import hidden_dependence
from dpt.config.changes import Case
from dpt.config.limits import check_explorer_size, check_length
from dpt.config.recipe import Recipe
from dpt.config.training_sample import with_sample
from dpt.networks.settings import Network
from dpt.planning.method import NEEDS_MARKOV


def require_pretrainable(family: str, task: Family) -> None:
    if cause := task.baselines_only:
        raise InputError(
            f"{family} is for baselines only, because {cause}; "
            f"`dpt eval {family} --out DIR` compares them"
        )


def check_playing(recipe: Recipe, model: Network) -> None:
    settings = recipe.eval
    if model.plans:
        # These settings are for the DPT beside it.
        return
    if model.kind == "dream" and (settings.window or settings.temperature != 1):
        raise InputError("eval.window and eval.temperature are for a DPT, not for DREAM")
    if settings.window and model.context != "transitions":
        raise InputError("eval.window needs a model with the transitions encoding")
    if settings.each_step and model.context in ("transitions", "trials"):
        raise InputError("eval.each_step needs a model with the tally or graph encoding")
    if settings.window and model.each_step:
        raise InputError("eval.window counts episodes, and this model reads single steps")


def check_model(recipe: Recipe, labels: str) -> None:
    """`labels` are those of the dataset that it will train on."""
    model, spaces = recipe.model, recipe.data_problem.spaces
    _require_fit(model, recipe.family, recipe.task, spaces)
    if model.predicts == "reward" and spaces.horizon != 1:
        raise InputError("model.predicts=reward needs a bandit, as it does not look ahead")
    if labels == "posterior" and not model.predicts and model.kind == "dpt":
        if spaces.period > 1 and not (model.reads_rewards or model.context == "sequence"):
            raise InputError(
                f"the posterior labels of {recipe.family} need model.reads_rewards"
            )
        if model.window:
            raise InputError(
                "model.window hides part of what posterior labels know; use data.labels=optimal"
            )


def explorer_misfit(recipe: Recipe) -> str | None:
    """Say why none can be trained on this kind of task. One that is too large is refused."""
    assert recipe.explorer
    cause = recipe.explorer.network.misfit(recipe.task, recipe.eval_problem.spaces)
    if not cause:
        check_explorer_size(recipe.eval_problem, recipe.explorer.minutes)
        if recipe.task.external and (found := hidden_dependence(recipe.task)):
            cause = f"{NEEDS_MARKOV}, and here {found}; show that in the state, or train a DPT"
    return cause and f"the explorer does not fit {recipe.family}: {cause}"


def check_finetune(recipe: Recipe, cases: list[Case], model: Network) -> None:
    """`model` describes the one that will be fine-tuned."""
    settings, own = recipe.finetune, recipe.eval_problem.spaces
    if model.predicts:
        raise InputError(f"a model that predicts its {model.predicts} cannot be fine-tuned")
    for family, task, problem in cases:
        _require_fit(model, family, task, problem.spaces)
        task.check_installed()
        if not model.serves(own, recipe.task.exchangeable_actions, problem.spaces):
            raise InputError(f"one {model} cannot serve {own} and {problem.spaces}")
        if settings.signal == "gaps" and not task.has_gaps:
            raise InputError(f"{family} has no known gaps; use finetune.signal=rewards")


def learning_agent(recipe: Recipe) -> DeepBaseline:
    """Return the agent for `dpt learn`, if it fits."""
    choice, problem = recipe.agents[recipe.learn.agent], recipe.task.problem(1)
    baseline = choice.candidates[0]
    if not isinstance(baseline, DeepBaseline):
        raise InputError(
            f"learn.agent must be a DQN, and {choice.label} is none; try `dpt eval`"
        )
    if choice.open:
        raise InputError(f"`dpt learn` tunes nothing; give agents.{choice.label} single values")
    if problem.spaces.horizon is None:
        raise InputError(f"`dpt learn` needs episodes, and this {recipe.family} never resets")
    choice.check_fit(problem, recipe.family)
    return baseline


def check_offline(recipe: Recipe) -> None:
    spaces = recipe.eval_problem.spaces
    if spaces.horizon is None or spaces.actors:
        raise InputError(f"offline evaluation needs episodes and one actor, not {spaces}")
    if recipe.eval_problem.drifts:
        raise InputError("offline evaluation reuses one context, so it needs means that stay")
    # The tasks play the longest context, and then an episode for each size.
    sizes = recipe.offline.sizes
    problem = with_sample(recipe.task, max(sizes) + len(sizes), recipe.eval_seed)
    check_length(problem, "offline.sizes")
    for label in recipe.offline.sources:
        if recipe.agents[label].kind == "expert" and not recipe.task.has_labels:
            raise InputError(
                f"{recipe.family} has no known a*; leave {label} out of offline.sources"
            )
        recipe.agents[label].check_fit(problem, recipe.family, collects=True)
    for label in recipe.offline.agents:
        recipe.agents[label].check_fit(problem, recipe.family)


def _require_fit(model: Network, family: str, task: Family, spaces: Spaces) -> None:
    require_pretrainable(family, task)
    if cause := model.misfit(task, spaces):
        raise InputError(f"the model does not fit {family}: {cause}")
