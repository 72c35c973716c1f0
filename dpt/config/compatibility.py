"""Refusing settings that do not suit the task, where only some commands use them."""

from dataclasses import replace

from baselines.deep.agents import DeepBaseline
from baselines.errors import InputError
from baselines.protocol import Spaces
from dpt.config.mix import Case
from dpt.config.recipe import Recipe
from dpt.config.settings import ModelSettings

TRANSITIONS_ONLY = ("distinct", "positions", "reads_rewards", "window", "each_step")


def takes_any_actions(model: ModelSettings, exchangeable_actions: bool) -> bool:
    return model.encoding != "transitions" and exchangeable_actions


def serves(model: ModelSettings, made_for: Spaces, any_actions: bool, spaces: Spaces) -> bool:
    if model.encoding == "graph" and model.kind != "dream":
        finite = spaces.observation_kind == "index" and not spaces.action_features
        return finite and spaces.horizon is not None and not spaces.actors
    return (
        replace(made_for, actions=spaces.actions if any_actions else made_for.actions) == spaces
    )


def require_pretrainable(recipe: Recipe) -> None:
    if cause := recipe.task.baselines_only:
        raise InputError(
            f"{recipe.family} is for baselines only, because {cause}; "
            f"`dpt eval {recipe.family} --out DIR` compares them"
        )


def check_playing(recipe: Recipe, model: ModelSettings) -> None:
    if model.kind == "dream" and (recipe.eval.window or recipe.eval.temperature != 1):
        raise InputError("eval.window and eval.temperature are for a DPT, not for DREAM")
    if recipe.eval.window and model.encoding != "transitions":
        raise InputError("eval.window needs a model with the transitions encoding")
    if recipe.eval.each_step and model.encoding == "transitions":
        raise InputError("eval.each_step needs a model with the tally or graph encoding")
    if recipe.eval.window and model.each_step:
        raise InputError("eval.window counts episodes, and this model reads single steps")


def check_model(recipe: Recipe, labels: str) -> None:
    """`labels` are those of the dataset that it will train on."""
    require_pretrainable(recipe)
    model, task, spaces = recipe.model, recipe.task, recipe.data_problem.spaces
    if model.kind == "dream":
        if not task.identities:
            raise InputError(
                f"DREAM needs numbered tasks and an episode to explore in, which "
                f"{recipe.family} lacks; try distracting_bus or bus_map"
            )
        return
    shown_features = spaces.action_features and not task.hidden_features
    if model.encoding != "transitions":
        if spaces.observation_kind != "index" or shown_features:
            raise InputError(
                f"a tally cannot count what {recipe.family} shows; "
                "use model.encoding=transitions"
            )
        for key in TRANSITIONS_ONLY:
            if getattr(model, key):
                raise InputError(f"model.{key} needs model.encoding=transitions")
    independent_tokens = not (model.context_layers or model.xi or model.window)
    conflicts = {
        f"model.encoding=graph needs episodes and no arm features, not {spaces}": (
            not serves(model, spaces, False, spaces)
        ),
        "model.encoding=graph plans instead of querying; set model.query_layers=0": (
            model.encoding == "graph" and model.query_layers
        ),
        f"model.encoding={model.encoding} needs at least one of model.query_layers": (
            model.encoding != "graph" and not model.query_layers
        ),
        "each_step needs a room, model.distinct, and no xi, window or context layers": (
            model.each_step and not (task.stationary and model.distinct and independent_tokens)
        ),
        f"model.distinct would lose evidence: {recipe.family} is not deterministic": (
            model.distinct and not task.deterministic
        ),
        "model.distinct drops the order that model.positions reads": (
            model.distinct and model.positions
        ),
        "model.reads_rewards needs model.xi": model.reads_rewards and not model.xi,
        f"the posterior labels of {recipe.family} need model.reads_rewards": (
            labels == "posterior"
            and spaces.period > 1
            and not (model.reads_rewards or model.predicts)
        ),
        "model.predicts=reward needs a bandit, as it does not look ahead": (
            model.predicts == "reward" and spaces.horizon != 1
        ),
        "model.window hides part of what posterior labels know; use data.labels=optimal": (
            model.window and labels == "posterior" and not model.predicts
        ),
    }
    for message, found in conflicts.items():
        if found:
            raise InputError(message)


def check_finetune(recipe: Recipe, cases: list[Case], model: ModelSettings) -> None:
    """`model` describes the one that will be fine-tuned."""
    settings, own = recipe.finetune, recipe.eval_problem.spaces
    any_actions = takes_any_actions(model, recipe.task.exchangeable_actions)
    if model.predicts:
        raise InputError(f"a model that predicts its {model.predicts} cannot be fine-tuned")
    for family, task, problem in cases:
        check_model(replace(recipe, family=family, task=task, model=model), "optimal")
        task.check_installed()
        if not serves(model, own, any_actions, problem.spaces):
            raise InputError(
                f"one {model.encoding} model cannot serve {own} and {problem.spaces}"
            )
        if settings.signal == "gaps" and not task.has_gaps:
            raise InputError(f"{family} has no known gaps; use finetune.signal=rewards")
        for label in settings.teachers:
            recipe.agents[label].check_fit(problem, family)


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
    # The tasks play the longest context, and then an episode for each size.
    problem = recipe.task.problem(max(recipe.offline.sizes) + len(recipe.offline.sizes))
    for label in recipe.offline.sources:
        if recipe.agents[label].kind == "expert" and not recipe.task.has_labels:
            raise InputError(
                f"{recipe.family} has no known a*; leave {label} out of offline.sources"
            )
        recipe.agents[label].check_fit(problem, recipe.family, collects=True)
    for label in recipe.offline.agents:
        recipe.agents[label].check_fit(problem, recipe.family)
