"""Refusing settings that do not suit the task, where only some commands use them."""

from baselines.errors import InputError
from dpt.config.recipe import Recipe

TRANSITIONS_ONLY = ("distinct", "positions", "reads_rewards", "window")


def require_pretrainable(recipe: Recipe) -> None:
    if cause := recipe.task.baselines_only:
        raise InputError(
            f"{recipe.family} is for baselines only, because {cause}; "
            f"`dpt eval {recipe.family} --out DIR` compares them"
        )


def check_window(recipe: Recipe, encoding: str) -> None:
    if recipe.eval.window and encoding == "tally":
        raise InputError("eval.window needs a model with the transitions encoding")


def check_model(recipe: Recipe, labels: str) -> None:
    """`labels` are those of the dataset that it will train on."""
    require_pretrainable(recipe)
    model, task, spaces = recipe.model, recipe.task, recipe.data_problem.spaces
    shown_features = spaces.action_features and not task.hidden_features
    if model.encoding == "tally":
        if spaces.observation_kind != "index" or shown_features:
            raise InputError(
                f"a tally cannot count what {recipe.family} shows; "
                "use model.encoding=transitions"
            )
        for key in TRANSITIONS_ONLY:
            if getattr(model, key):
                raise InputError(f"model.{key} needs model.encoding=transitions")
    conflicts = {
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


def check_offline(recipe: Recipe) -> None:
    spaces = recipe.eval_problem.spaces
    if spaces.horizon is None or spaces.actors:
        raise InputError(f"offline evaluation needs episodes and one actor, not {spaces}")
    # The tasks play the longest context, and then an episode for each size.
    problem = recipe.task.problem(max(recipe.offline.sizes) + len(recipe.offline.sizes))
    for label in recipe.offline.sources:
        recipe.agents[label].check_fit(problem, recipe.family, collects=True)
    for label in recipe.offline.agents:
        recipe.agents[label].check_fit(problem, recipe.family)
