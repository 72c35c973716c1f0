"""Our own keys ignore case, and the user's keys and values reach their code as typed."""

import pytest
import yaml

from baselines.errors import InputError
from dpt.config.loading import load_recipe
from dpt.config.reading import nest, parse_yaml
from dpt.config.variants import read_variants
from dpt.flags import parse

AGENT = """
import numpy as np

class Agent:
    def __init__(self, problem, tasks, rng, **options):
        self.tasks = tasks
    def act(self, situation):
        return np.zeros(self.tasks, int)
    def observe(self, transition):
        pass

def sample(count, rng, **arguments):
    return rng.random((count, 3))
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a recipe's text and flags, as the command line does."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cased.py").write_text(AGENT)

    def loaded(text, *flags):
        (tmp_path / "recipe.yaml").write_text(text)
        _, overrides = parse(["run", "recipe.yaml", *flags])
        values = {key: parse_yaml(value, f"--{key}") for key, value in overrides.items()}
        return load_recipe("recipe.yaml", values)

    return loaded


BANDIT = "task: {family: bernoulli_bandit}\neval: {agents: [random]}\n"


@pytest.mark.parametrize("switch", ["--explorer", "--Explorer", "--explorer=yes"])
def test_the_explorer_is_asked_for_whatever_else_is_set(load, switch):
    assert load(BANDIT, switch, "--agents.my_explorer.kind=random").companion
    assert load(BANDIT, switch, "--EXPLORER.minutes=3").sections["explorer"].minutes == 3
    assert load(BANDIT + "explorer: {minutes: 5}", switch).sections["explorer"].minutes == 5


def test_an_agents_keywords_keep_their_case_only_if_it_is_the_users(load):
    agents = "agents: {u: {Kind: 'cased:Agent', c: 1}, v: {kind: mbie_eb, BONUS: 1}}"
    recipe = load(BANDIT + agents, "--agents.u.C=2", "--agents.v.Bonus=2")
    assert recipe.agents["u"].options == {"c": 1, "C": 2}
    assert recipe.agents["v"].options["bonus"] == 2


def test_arguments_are_as_typed_and_a_stored_recipe_gives_them_again(load):
    given = "{N: 3, code: '10', mode: 'none', on: no, off: none, Prices: {A.b: 1, 0.5: 2}}"
    recipe = load(f"task: {{family: 'cased:sample', arguments: {given}}}")
    expected = {"N": 3, "code": "10", "mode": "none", "on": False, "off": None}
    assert recipe.task.arguments == expected | {"Prices": {"A.b": 1, "0.5": 2}}
    stored = yaml.safe_dump(recipe.settings("eval"))
    assert load(stored).task.arguments == recipe.task.arguments


def test_a_backbones_arguments_are_as_typed(load):
    recipe = load(BANDIT, "--model.backbone=cased:Net", "--Model.arguments.useBias=no")
    assert recipe.model.network.arguments == {"useBias": False}
    vary = {"Model.Arguments.dModel": [1, 2]}
    fixed = {"model.backbone": "cased:Net"}
    first, _ = read_variants("recipe.yaml", fixed, vary, lambda _: None)[0]
    assert first.recipe.model.network.arguments == {"dModel": 1}


def test_a_mapping_for_a_familys_field_keeps_its_keys():
    assert nest({"Task.Prices.Gold": 1}) == {"task": {"prices": {"Gold": 1}}}


def test_a_built_in_option_cannot_be_set_in_two_cases(load):
    with pytest.raises(InputError, match="set twice"):
        load(BANDIT, "--agents.mbie_eb.bonus=1", "--agents.mbie_eb.Bonus=2")
