"""Advice comes from the model in its training, then from the posterior, then the generalist."""

import copy
import json
import pickle
import re

import numpy as np
import pytest
import torch
from scipy.stats import beta, norm

from baselines.bandit.thompson import Thompson
from baselines.errors import InputError
from baselines.tabular.psrl import TruePriorPSRL
from baselines.tally import Tally
from dpt import Policy, commands
from dpt.commands import load_recipe
from dpt.model.checkpoint import load_model, save_checkpoint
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


def test_means_outside_the_prior_go_to_the_generalist_once_enough_rewards_show_it(log):
    rng = np.random.default_rng(0)
    assert commands.act(GAUSSIAN, log({"a": [1.9], "b": [0.2]})).source == "thompson"
    for means, pulls in [(np.linspace(1.6, 2.2, 5), 60), ([0.5, 1.1], 2000)]:
        path = log({i: rng.normal(m, 0.3, pulls).clip(max=3) for i, m in enumerate(means)})
        advice = commands.act(GAUSSIAN, path)
        assert list(advice.probabilities) == ["generalist"]
        assert advice.probabilities["generalist"][-1] == 1
        assert re.search(r"outside the prior.*between 0 and 1", advice.notes[1])

    # No two parameters give ten arms such means. Arm 7 is the best, but is not on offer.
    means = 0.5 + 0.5 * (np.arange(10) == 4) + (np.arange(10) == 7)
    path = log({i: rng.normal(mean, 0.3, 30) for i, mean in enumerate(means)})
    assert commands.act(FOLDER / "linear_bandit", path).probabilities["generalist"][7] == 1
    advice = commands.act(FOLDER / "linear_bandit", path, actions=[*"942"])
    assert "linear in the arms' features" in advice.notes[1]
    assert advice.probabilities["generalist"].tolist() == [0, 1, 0]


def test_clicks_that_a_linear_prior_cannot_give_are_learned_all_the_same():
    policy = Policy(FOLDER / "linear_bandit", episodes=1500, seed=0)
    rng = np.random.default_rng(0)
    pulled = []
    for _ in range(1500):
        pulled.append(arm := policy.act())
        policy.observe(arm, rng.random() < (0.6 if arm == 9 else 0.25))
    assert policy.source == "generalist"
    assert "outside the prior" in policy.reason
    assert pulled[1000:].count(9) > 400


@pytest.mark.parametrize(
    "name", ["gaussian_bandit", "linear_bandit", "river", "random_mdp", "four_codes"]
)
def test_true_tasks_never_contradict_their_prior(name):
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

    # The model's answer follows the order in which its arms are listed.
    weights = load_model(model)
    for parameter in weights.parameters():
        parameter.data.normal_(generator=torch.Generator().manual_seed(0))
    save_checkpoint(weights, model, read_record(model).recipe, {"step": 0})
    forward, backward = (Policy(model, actions=[*order]) for order in ("ABCD", "DCBA"))
    assert backward.source == "dpt"
    assert backward.probabilities() == pytest.approx(forward.probabilities()[::-1])
    assert backward.probabilities() != pytest.approx(forward.probabilities())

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


def test_without_a_posterior_the_generalist_answers_as_it_would_by_itself(tmp_path):
    path = tmp_path / "log.csv"
    rows = "0,1,0,4,false\n4,2,0,5,true\n0,2,1,15,true\n" * 26
    path.write_text("state,action,reward,next_state,terminated\n" + rows)
    advice = commands.act(FOLDER / "frozen_lake", path, episodes=60)
    assert advice.source == "generalist"
    assert "runs of 50 episodes" in advice.notes[2]
    assert "plans for 8 more" in advice.notes[3]

    spaces = read_record(FOLDER / "frozen_lake").spaces
    outline = {"states": spaces.states, "horizon": spaces.horizon, "rewards": (0, 1)}
    alone = commands.act("generalist", path, actions=4, episodes=60, **outline)
    assert advice.probabilities["generalist"] == pytest.approx(
        alone.probabilities["generalist"]
    )

    policy = Policy(TABULAR, recipe="frozen_lake")
    assert policy.source == "generalist"
    assert "not on frozen_lake" in policy.reason


def test_without_the_generalist_a_generic_posterior_answers_and_says_why(log, monkeypatch):
    monkeypatch.setattr("dpt.policy.stand_in.HOMES", ())
    rng = np.random.default_rng(0)
    advice = commands.act(GAUSSIAN, log({m: rng.normal(m, 0.3, 100) for m in (1.5, 2)}))
    assert advice.probabilities["thompson"] == pytest.approx([0, 1], abs=0.01)
    assert "the generalist is not installed" in advice.notes[1]

    policy = Policy("river", seed=0)
    policy.observe(0, 0, state=0, next_state=5)
    assert policy.act(5) in (0, 1)
    assert policy.source == "psrl"
    assert "the generalist is not installed" in policy.reason


def test_past_its_training_a_model_of_drift_hands_over_to_one_that_forgets(log, tmp_path):
    model = untrained(tmp_path / "model", load_recipe("drifting_bandit", {"task.arms": 2}))
    path = tmp_path / "log.csv"
    path.write_text("arm,reward\n" + "0,1\n1,0\n" * 300 + "0,0\n1,1\n" * 100)
    advice = commands.act(model, path)
    assert advice.probabilities[advice.source] == pytest.approx([0, 1], abs=0.01)
    assert advice.source == "discounted_thompson"


class OnlyActs:
    """PSRL or Thompson sampling, which insists on `act` before each `observe`."""

    def __init__(self, problem, tasks, rng):
        baseline = Thompson() if problem.spaces.is_bandit else TruePriorPSRL()
        self.agent = baseline.build(problem, tasks, rng)

    def act(self, situation):
        self.asked = situation
        return self.agent.act(situation)

    def observe(self, transition):
        assert transition.situation is self.asked
        self.agent.observe(transition)


def test_an_agent_needs_only_act_and_observe(log, monkeypatch):
    monkeypatch.setattr("dpt.model.checkpoint.load_agent", lambda *_, **__: OnlyActs)
    counts = [(1, 4), (2, 4), (3, 4), (0, 0), (0, 2)]
    path = log({arm: clicks(*each) for arm, each in enumerate(counts)})
    advice = commands.act(BANDIT, path, actions=5)
    exact = pytest.approx(best_arm(*counts), abs=4 * 0.5 / np.sqrt(1000))
    assert (advice.source, advice.probabilities["dpt"]) == ("dpt", exact)

    asked, unasked = Policy(BANDIT, seed=0), Policy(BANDIT, seed=0)
    for arm, each in enumerate(counts):
        for reward in clicks(*each):
            asked.probabilities()
            asked.observe(arm, reward)
            unasked.observe(arm, reward)
    assert asked.probabilities() == exact
    assert [asked.act() for _ in range(20)] == [unasked.act() for _ in range(20)]

    policy = Policy("river", seed=0)
    policy.observe(1, 0, state=0, next_state=0)
    assert policy.probabilities(0).sum() == pytest.approx(1)
    assert policy.source == "dpt"


@pytest.mark.parametrize("as_json", [False, True])
def test_control_characters_do_not_reach_the_terminal(as_json, capsys):
    name = "a\x1b[2J\x9b\u202eb"
    print_advice(Advice([name], {name: np.ones(1)}, [name]), as_json)
    printed = "".join(capsys.readouterr())
    assert not set("\x1b\x9b\u202e") & set(printed)
    assert r"a\x1b[2J" in printed


@pytest.mark.parametrize("earlier", [0, 1, 5])
def test_a_step_that_the_prior_rules_out_hands_over_at_the_next_choice(earlier):
    policy = Policy(FOLDER / "river", seed=0)
    alone = Policy("generalist", states=6, actions=2, horizon=20, rewards=(0, 1))
    for _ in range(earlier):
        policy.observe(0, 0, state=0, next_state=0)
        alone.observe(0, 0, state=0, next_state=0)
        policy.act(0)
    for _ in range(2):
        policy.observe(0, 1, state=0, next_state=5)
        alone.observe(0, 1, state=0, next_state=5)
        assert policy.probabilities(5) == pytest.approx(alone.probabilities(5))
        assert policy.source == "generalist"
        assert "outside the prior" in policy.reason


def test_a_step_that_repeats_too_surely_hands_over_in_the_end():
    # No river's current is so weak that swimming against it always succeeds.
    policy = Policy(FOLDER / "river", seed=0)
    for _ in range(250):
        policy.observe(0, 0, state=2, next_state=3)
        policy.act(2)
    assert policy.source == "generalist"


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
