"""Advice comes from the model within its training, from the posterior outside it, or not."""

import copy
import json
import pickle

import numpy as np
import pytest
from scipy.stats import beta, norm

from baselines.errors import InputError
from baselines.tally import Tally
from dpt import Policy, commands
from dpt.commands import load_recipe
from dpt.model.checkpoint import save_checkpoint
from dpt.model.folder import read_record
from dpt.policy.advice import Advice
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.posterior import posterior_of
from dpt.policy.training_range import training_range
from dpt.reporting.terminal import print_advice
from experiments.pretrain import FOLDER
from tests import helpers
from tests.helpers import TABULAR

BANDIT, GAUSSIAN = FOLDER / "bernoulli_bandit", FOLDER / "gaussian_bandit"
# Fine-tuned on 2 to 5 arms and 10 to 100 pulls. Its usual run has 10.
MIXED = helpers.FINETUNED / "teacher/model"


@pytest.fixture
def log(tmp_path):
    def write(rewards_by_arm):
        rows = [f"{arm},{r}" for arm, rewards in rewards_by_arm.items() for r in rewards]
        (tmp_path / "log.csv").write_text("\n".join(["arm,reward", *rows]))
        return tmp_path / "log.csv"

    return write


def clicks(successes, pulls):
    return [1] * successes + [0] * (pulls - successes)


def best_arm(*counts):
    """Integrate over each arm's own quantiles, under Beta(1, 1)."""
    arms, orders = [beta(1 + s, 1 + n - s) for s, n in counts], np.arange(0.5, 1000) / 1000
    return [
        np.prod([b.cdf(x) for b in arms if b is not a], axis=0).mean()
        for a, x in ((a, a.ppf(orders)) for a in arms)
    ]


def untrained(folder, recipe):
    folder.mkdir()
    settings = recipe.settings("data", "model", "train")
    save_checkpoint(helpers.untrained(recipe), folder, settings, {"step": 0})
    return folder


def scope_of(name, family=None, episodes=None, **task):
    recipe = family and load_recipe(family, {f"task.{key}": v for key, v in task.items()})
    return AssumedTask.of(read_record(FOLDER / name), recipe, episodes)


@pytest.mark.parametrize("name", ["bernoulli_bandit", MIXED])
@pytest.mark.parametrize(
    "counts",
    [[(500, 5000), (15, 300)], [(20, 1000), (40, 1000)], [(s, 400) for s in (0, 4, 8, 9, 16)]],
)
def test_a_long_log_gets_the_exact_posterior(name, counts, log, capsys):
    path = log({f"arm {i}": clicks(*each) for i, each in enumerate(counts)})
    print_advice(commands.act(FOLDER / name, path), as_json=True)
    printed = json.loads(capsys.readouterr().out)
    assert list(printed["probabilities"].values()) == pytest.approx(best_arm(*counts), abs=2e-3)
    assert printed["source"] == "thompson"
    assert printed["columns"] == {"thompson": printed["probabilities"]}
    assert "exact posterior" in printed["notes"][1]


@pytest.mark.parametrize("names", ["AB", "01", "12", "07"])
def test_numbers_are_names_like_any_other(names, log):
    advice = commands.act(BANDIT, log({names[0]: clicks(5, 50), names[1]: clicks(10, 50)}))
    assert advice.actions == list(names)
    exact = best_arm((5, 50), (10, 50))
    assert advice.probabilities[advice.source] == pytest.approx(exact, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("bernoulli_bandit", {"episodes": 5000}, 100),
        ("bernoulli_bandit", {"family": "bernoulli_bandit", "arms": 3}, "arms = 5, not 3"),
        ("bernoulli_bandit", {"family": "gaussian_bandit"}, "not on gaussian_bandit"),
        ("gaussian_bandit", {"family": "gaussian_bandit", "noise": 1}, "noise = 0.3, not 1"),
        (MIXED, {"family": "bernoulli_bandit", "arms": 4}, 100),
        (MIXED, {"episodes": 1001}, "10 to 100, not 1,001"),
        ("river", {"family": "river"}, 50),
        ("river", {"family": "river", "drag": 0.1}, "drag = 0, not 0.1"),
        (TABULAR, {}, 100),
        (TABULAR, {"family": "random_mdp", "states": 5}, 60),
        (TABULAR, {"family": "river", "states": 12}, "states = 3 to 6, not 12"),
    ],
)
def test_the_training_range_is_read_from_the_record(name, options, expected):
    objection, longest = training_range(scope_of(name, **options))
    assert expected in objection if objection else longest == expected


def test_means_outside_the_prior_are_refused_once_enough_rewards_show_it(log):
    rng = np.random.default_rng(0)
    assert commands.act(GAUSSIAN, log({"a": [1.9], "b": [0.2]})).source == "thompson"
    for means, pulls in [(np.linspace(2, 2.5, 5), 20), ([0.5, 1.1], 2000)]:
        path = log({i: rng.normal(m, 0.3, pulls) for i, m in enumerate(means)})
        with pytest.raises(InputError, match=r"outside the prior.*between 0 and 1"):
            commands.act(GAUSSIAN, path)
    # No two parameters give ten arms the same positive mean.
    path = log({i: rng.normal(1, 0.3, 10) for i in range(10)})
    with pytest.raises(InputError, match="linear in the arms' features"):
        commands.act(FOLDER / "linear_bandit", path)


@pytest.mark.parametrize(
    "name", ["gaussian_bandit", "linear_bandit", "river", "random_mdp", "four_codes"]
)
def test_true_tasks_are_never_refused(name):
    assumed, rng = scope_of(name), np.random.default_rng(0)
    tasks, posterior = load_recipe(name).task.sample(30, rng), posterior_of(assumed, rng)
    for moves, means in zip(*tasks.mdps, strict=True):
        n = (10 ** rng.uniform(-1, rng.uniform(0, 6), means.shape)).astype(int)
        if assumed.problem.binary_rewards:
            sums = squares = rng.binomial(n, means)
        else:
            sums = rng.normal(n * means, tasks.noise * np.sqrt(n))
            spread = 2 * tasks.noise**2 * rng.standard_gamma((n - 1).clip(0) / 2)
            squares = sums**2 / n.clip(1) + spread
        totals = n, sums, squares, rng.multinomial(n, moves.clip(0))
        posterior.tally = Tally(*(1.0 * each[None] for each in totals))
        assert posterior.contradiction() is None


def test_other_noise_gets_the_posterior_for_that_noise(log):
    spread = 0.01 * np.array([1, -1] * 10)
    path = log({i: m + spread for i, m in enumerate([0.3, 0.3, 0.3, 0.4, 0.403])})
    advice, error = commands.act(GAUSSIAN, path), spread.std(ddof=1) * np.sqrt(2 / 20)
    last = norm.cdf(0.003 / error)
    assert advice.source == "thompson"
    assert advice.probabilities["thompson"] == pytest.approx(
        [0, 0, 0, 1 - last, last], abs=2e-3
    )


def test_a_model_that_misses_the_posterior_does_not_answer(log, tmp_path):
    model = untrained(tmp_path / "model", load_recipe("bernoulli_bandit"))
    path = log({i: clicks(s, 10) for i, s in enumerate([1, 2, 3, 4, 9])})
    assert [commands.act(m, path).source for m in (BANDIT, model)] == ["dpt", "thompson"]


def test_past_experiments_advise_on_the_arms_on_offer(log, tmp_path):
    rows = [f"{task},{arm},1000,{30 + task}" for task in range(20) for arm in "ABCD"]
    (tmp_path / "past.csv").write_text("\n".join(["task,arm,trials,successes", *rows]))
    settings = {"task.file": str(tmp_path / "past.csv"), "eval.episodes": 4000}
    model = untrained(tmp_path / "model", load_recipe("past_experiments", settings))
    (tmp_path / "past.csv").unlink()

    counts = {"A": (30, 1000), "B": (50, 1000), "C": (35, 1000), "D": (20, 1000)}
    for logged, actions in [("ABC", None), ("ABCD", ["C", "A"]), ("ABCD", None)]:
        path = log({arm: clicks(*counts[arm]) for arm in logged})
        advice = commands.act(model, path, actions=actions)
        assert advice.actions == (actions or list(logged))
        exact = best_arm(*map(counts.get, advice.actions))
        assert advice.probabilities[advice.source] == pytest.approx(exact, abs=2e-3)
    assert "against the evidence" in advice.notes[1]
    assert commands.act(model, log({"A": [1]}), actions=list("ABCD")).source == "dpt"

    policy = Policy(model, actions=["D", "B"])
    policy.observe(0, 1)
    assert (policy.action_names, policy.source) == (["D", "B"], "thompson")
    assert policy.probabilities() == pytest.approx([2 / 3, 1 / 3], abs=2e-3)


def test_a_policy_goes_on_by_thompson_sampling_past_its_limit():
    policy = Policy(MIXED, actions=2, seed=0)
    rng, rates, sources, regret = np.random.default_rng(0), [0.02, 0.06], [], 0
    for _ in range(3000):
        arm = policy.act()
        sources.append(policy.source)
        policy.observe(arm, rng.random() < rates[arm])
        regret += rates[1] - rates[arm]
    assert sources == ["dpt"] * 10 + ["thompson"] * 2990
    # Random play has 60.
    assert regret < 15


def test_an_mdp_goes_on_by_its_exact_posterior():
    policy = Policy(TABULAR, recipe="four_codes", seed=0)
    # Codes that start with 0 weigh 0.7, and this step is 0.36 / 0.16 times as likely under 1.
    policy.observe(1, 1, 0, 1)
    for _ in range(3):
        policy.observe(0, 1, 1, 1)
    first = 0.7 * 0.16 / (0.7 * 0.16 + 0.3 * 0.36)
    assert policy.probabilities(0) == pytest.approx([first, 1 - first], abs=0.045)
    assert policy.source == "psrl"


def test_without_a_posterior_the_limit_is_named(tmp_path):
    lake, path = FOLDER / "frozen_lake", tmp_path / "log.csv"
    path.write_text("state,action,reward,next_state,terminated\n" + "1,1,0,5,true\n" * 51)
    with pytest.raises(InputError, match=r"runs of 50 episodes.*no exact posterior"):
        commands.act(lake, path)
    with pytest.raises(InputError, match=r"not on frozen_lake.*no exact posterior"):
        Policy(TABULAR, recipe="frozen_lake")


@pytest.mark.parametrize("as_json", [False, True])
def test_control_characters_do_not_reach_the_terminal(as_json, capsys):
    name = "a\x1b[2J\x9b\u202eb"
    print_advice(Advice([name], {name: np.ones(1)}, [name]), as_json)
    printed = "".join(capsys.readouterr())
    assert not set("\x1b\x9b\u202e") & set(printed)
    assert r"a\x1b[2J" in printed


@pytest.mark.parametrize("earlier", [0, 1, 5])
def test_an_impossible_step_is_refused_at_the_next_choice(earlier):
    policy = Policy(FOLDER / "river", seed=0)
    for _ in range(earlier):
        policy.observe(0, 0, state=0, next_state=0)
        policy.act(0)
    policy.observe(0, 0, state=0, next_state=5)
    for _ in range(2):
        with pytest.raises(InputError, match="outside the prior"):
            policy.act(5)


def test_a_step_that_repeats_too_surely_is_refused_in_the_end():
    # No river's current is so weak that swimming against it always succeeds.
    policy = Policy(FOLDER / "river", seed=0)
    with pytest.raises(InputError, match="outside the prior"):
        for _ in range(250):
            policy.observe(0, 0, state=2, next_state=3)
            policy.act(2)


@pytest.mark.parametrize("name", [BANDIT, "generalist", "ab_test"])
@pytest.mark.parametrize(
    ("actions", "cause"),
    [(["µg", "μg"], "distinct names"), (10**10, "the limit is"), ("ab", "a count or a list")],
)
def test_every_policy_refuses_the_same_actions(name, actions, cause):
    with pytest.raises(InputError, match=cause):
        Policy(name, actions=actions)


def test_advice_says_when_untried_actions_are_not_on_offer(log):
    path = log({1: [1], 2: [0]})
    logged, counted = commands.act(BANDIT, path), commands.act(BANDIT, path, actions=5)
    assert (logged.actions, counted.actions) == ([*"12"], [*"01234"])
    assert ["--actions" in each.notes[-1] for each in (logged, counted)] == [True, False]


def test_a_count_does_not_pick_among_arms_that_differ_in_kind(log):
    linear, path = FOLDER / "linear_bandit", log({0: [0.1]})
    for ask in (
        lambda: commands.act(linear, path, actions=3),
        lambda: Policy(linear, actions=3),
    ):
        with pytest.raises(InputError, match="needs 10 actions, not 3"):
            ask()
    assert commands.act(linear, path, actions=[*"012"]).actions == [*"012"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_copy_of_a_policy_goes_on_alike(duplicate):
    policy = Policy(GAUSSIAN, seed=0)
    policy.observe(0, 0.5)
    twin = duplicate(policy)
    assert [twin.act() for _ in range(20)] == [policy.act() for _ in range(20)]
