"""How a checkpoint was made, in words. Its recipe holds that of the one it started from."""

from typing import Any

from data_gen.tasks.instance import FixedInstance
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import FACTS
from dpt.config.families import family_name
from dpt.methods.registry import stored_method
from dpt.model.migration import migrate_recipe

Stage = dict[str, Any]
# Records up to 0.5.0 may also name `optimal`, or a teacher.
SIGNALS = {"gaps": "true gaps", "rewards": "observed rewards", "optimal": "a* on its own runs"}


def stages(recipe: Stage) -> list[Stage]:
    """Return the recipes that led to a checkpoint, earliest first."""
    return [*stages(recipe["start"]), recipe] if recipe.get("start") else [recipe]


def without_seeds(recipe: Stage) -> Stage:
    kept = {key: value for key, value in recipe.items() if key != "seed"}
    return kept | ({"start": without_seeds(kept["start"])} if kept.get("start") else {})


def signal(stage: Stage) -> str:
    settings = stage["finetune"]
    return SIGNALS.get(settings["signal"]) or f"teacher {settings['teacher']}"


def prior_of(recipe: Stage, memory: str = "") -> str:
    """Name the families that it met, and any help that fine-tuning had."""
    names = dict.fromkeys(name for stage in stages(recipe) for name in _families(stage))
    single = {
        stage["task"]["family"]
        for stage in stages(recipe)
        if stage["task"].get(FACTS, {}).get("single_task")
    }
    memorised = all(n in single or _is_one_task(n) for n in names)
    how = "memorised" if memorised else memory or "learned on"
    prior = f"{how} {', '.join(names)}"
    signals = list(dict.fromkeys(signal(s) for s in stages(recipe) if "finetune" in s))
    if not signals:
        return prior
    if "finetune" not in stages(recipe)[0]:
        return f"{prior}; fine-tuned with {', then '.join(signals)}"
    is_rl2 = signals == [SIGNALS["rewards"]]
    return f"{prior}; from random weights with {', then '.join(signals)}{' (RL²)' * is_rl2}"


def imitates_posterior(recipe: Stage) -> bool:
    """Fine-tuning teaches a model to explore less than the posterior would."""
    return stored_method(recipe["model"]).imitates_posterior and "finetune" not in recipe


def network_of(recipe: Stage) -> str:
    """Say what the model is, since not every one is a pretrained transformer."""
    recipe = migrate_recipe(recipe)
    from_scratch = "finetune" in stages(recipe)[0]
    return str(stored_method(recipe["model"]).network) + ", without pretraining" * from_scratch


def _is_one_task(family: str) -> bool:
    return family in FAMILIES and issubclass(FAMILIES[family], FixedInstance)


def _families(stage: Stage) -> list[str]:
    own = stage["task"]["family"]
    mix = stage.get("finetune", {}).get("mix") or [{}]
    given = [(change.get("task") or {}).get("family", own) for change in mix]
    names = [name for each in given for name in (each if isinstance(each, list) else [each])]
    return [name if name == own else family_name(name) for name in names]
