"""What one plain function can express, against values that are known exactly."""

import gymnasium
import numpy as np
import pytest

from baselines.blind import Random
from baselines.errors import InputError
from baselines.options import options
from baselines.planning import MDPs
from baselines.protocol import Problem, Spaces
from data_gen.history import History
from data_gen.own.function import OwnFamily
from data_gen.rollout import rollout
from data_gen.tasks.average_reward import average_reward_gaps
from data_gen.tasks.base import Family
from data_gen.tasks.drifting import DriftingBandit
from data_gen.tasks.tabular import TabularTasks
from dpt.commands import load_recipe
from dpt.config.changes import read_shifts
from dpt.config.families import make_family, task_settings
from tests.helpers import assert_mean, play, score

RNG = np.random.default_rng
STAY = np.eye(3)[:, None].repeat(2, axis=1)
ANYWHERE = np.full((3, 2, 3), 1 / 3)
MDP = {"transitions": ANYWHERE, "rewards": np.full((3, 2), 0.5)}
# The function that `given` stands for in each test.
CURRENT = []


def given(count, rng):
    return CURRENT[-1](count, rng)


def own(function, **settings):
    CURRENT.append(function)
    return OwnFamily(family=f"{__name__}:given", **settings)


def each(count, values):
    return np.broadcast_to(values, (count, *np.shape(values)))


def errand(count, rng):
    """Walking costs 1 a state. A ride costs 3 from anywhere. State 0 is home."""
    transitions = np.full((3, 2, 3), np.nan)
    transitions[1:] = np.eye(3)[[[0, 0], [1, 0]]]
    costs = [[np.nan, 9], [1, 3], [1, 3]]
    ends = {"start": [0, 0.25, 0.75], "terminal": 0}
    return {"transitions": transitions, "costs": costs, "noise": [0.5, 2], **ends}


def test_costs_with_a_random_start_and_an_end_have_their_exact_regret():
    family = own(errand, horizon=4)
    problem, scores = family.problem(1), score(family, Random(), 2000, 1)
    assert (problem.min_reward, problem.max_reward, problem.ends_early) == (-3, 0, True)
    # From states 1 and 2, the best costs are 1 and 2, and a coin's are 2 and 3.
    assert_mean(scores.returns, -2.75)
    assert_mean(scores.regret, 1)

    tables = family.sample(2, RNG(0)).tables()
    assert tables.transitions[1, 0].tolist() == [[1, 0, 0]] * 2
    assert tables.rewards[1].tolist() == [[0, 0], [-1, -3], [-1, -3]]
    assert tables.variances[1].tolist() == [[0, 0], [0.25, 4], [0.25, 4]]
    _, history, _ = play(family, Random(), 50, 2)
    assert not history.reward[history.state == 0].any()
    assert "noise" not in task_settings(family.family, family)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_noise_is_by_task_or_arm_whatever_the_count(count):
    def deviations(noise):
        family = own(lambda n, rng: {"means": np.zeros((n, 3)), "noise": noise(n)})
        return np.sqrt(family.sample(count, RNG(0)).tables().variances[:, 0]).tolist()

    assert deviations(lambda n: [1, 2, 3]) == [[1, 2, 3]] * count
    assert deviations(np.arange) == [[task] * 3 for task in range(count)]


def test_rewards_vary_as_their_tables_say():
    paid = np.array([0.0, 3, -3]) * [[1], [2]]
    family = own(lambda n, rng: (each(n, ANYWHERE), each(n, each(3, paid))), noise=1)
    tasks, history, _ = play(family, Random(), 100, 2)
    np.testing.assert_allclose(tasks.tables().variances[0], [[7, 25]] * 3)
    residuals = history.reward - paid[history.action, history.next_state]
    assert_mean(residuals.ravel() ** 2, 1)
    assert family.facts()["reward_range"] == [-13, 13]


@pytest.mark.parametrize(
    ("start", "chances"),
    [
        (lambda n: 2, [0, 0, 1]),
        (lambda n: np.full(n, 1), [0, 1, 0]),
        (lambda n: [0, 2], [0.5, 0, 0.5]),
        (lambda n: [True, True, False], [0.5, 0.5, 0]),
        (lambda n: each(n, [0.2, 0.3, 0.5]), [0.2, 0.3, 0.5]),
    ],
)
def test_ways_to_give_the_start(start, chances):
    tasks = own(lambda n, rng: MDP | {"start": start(n)}).sample(2000, RNG(0))
    tasks.reset(RNG(1))
    assert_mean(np.eye(3)[tasks.state], chances)


def test_terminal_states_may_differ_by_task():
    family = own(lambda n, rng: MDP | {"terminal": 1 + np.arange(n) % 2}, horizon=2)
    tasks = family.sample(3, RNG(0))
    assert tasks.tables().rewards[:, :, 0].tolist() == [
        [0.5, 0, 0.5],
        [0.5, 0.5, 0],
        [0.5, 0, 0.5],
    ]
    assert_mean(score(family, Random(), 1000, 1).returns, 0.5 + 0.5 * 2 / 3)


def two_homes(right):
    """Action 0 stays, and action 1 goes round, from 0 to 1 to 2 to 0."""
    transitions = np.stack([np.eye(3), np.roll(np.eye(3), 1, axis=1)], axis=1)
    return transitions, np.array([[1.0, 0], [0, 0], [right, 0]])


@pytest.mark.parametrize("origin", [0, 1e6])
def test_gaps_without_resets_allow_several_recurrent_classes(origin):
    transitions, rewards = two_homes(1)
    gaps = average_reward_gaps(MDPs(transitions[None], origin + rewards[None]), STAY[:1, 0] > 0)
    # The gain is 1 in either home, and the bias is (0, −1, 0).
    np.testing.assert_allclose(gaps[0, 0], [[0, 2], [1, 0], [0, 1]], atol=1e-9)


def test_a_run_without_resets_is_recorded_and_scored():
    family = own(lambda n, rng: tuple(each(n, x) for x in two_homes(0.5)), horizon="inf")
    assert family.problem(30).spaces.horizon is None
    settings = task_settings(family.family, family)
    assert make_family(family.family, settings) == family
    # The bias is (0, −2, −1), and a coin's gaps average 1.5, 0.5 and 0.25 in those states.
    gaps = family.sample(1, RNG(0)).gaps[0, 0]
    np.testing.assert_allclose(gaps.mean(axis=-1), [1.5, 0.5, 0.25], atol=1e-9)


def test_numbered_contexts_come_with_their_probabilities():
    means = [[0.9, 0.1], [0.2, 0.4], [0.5, 0.5]]
    for chances, gap in (([0.5, 0.25, 0.25], 0.225), (None, 1 / 6)):
        family = own(
            lambda n, rng, p=chances: {"means": each(n, means), "context_probabilities": p}
        )
        assert_mean(score(family, Random(), 500, 10).regret, 10 * gap)
    tasks = family.sample(1, RNG(0))
    assert tasks.optimal_table()[0, 0].tolist() == [[1, 0], [0, 1], [1, 1]]
    assert tasks.tables().transitions[0].tolist() == STAY.tolist()


def test_context_vectors_come_once_a_pass_with_their_own_means():
    def squares(count, rng):
        x = rng.uniform(-1, 1, (count, 6))
        return {"contexts": x, "means": np.stack([x**2, 0 * x], axis=-1), "noise": 0}

    family = own(squares)
    problem, rng = family.problem(6), RNG(0)
    history, agent = History.blank(5, problem.spaces, 6), Random().build(problem, 5, rng)
    rollout(family.sample(5, rng), agent, problem, rng, [history.record])
    x, ones = np.moveaxis(history.state, -1, 0)
    assert (ones == 1).all() and len(np.unique(x)) == x.size
    np.testing.assert_allclose(history.reward, x**2 * (history.action == 0), atol=1e-6)
    assert_mean(score(family, Random(), 500, 6).regret, 6 / 3 / 2)


def test_arm_features_follow_their_row_or_else_the_row_is_shown():
    def linear(count, rng):
        features = rng.random((count, 4, 2, 1))
        return {"arm_features": features, "means": features[..., 0]}

    tasks = own(linear).sample(3, RNG(0))
    tasks.reset(RNG(0))
    situation = tasks.situation(0, np.ones(3, bool))
    means = situation.action_features[..., 0]
    assert (tasks.gaps_at(situation) == means.max(axis=1, keepdims=True) - means).all()
    fixed = own(lambda n, rng: {"arm_features": np.eye(2), "means": rng.random((n, 4, 2))})
    assert str(fixed.problem().spaces) == "2 arms of 2 features, contexts of 4"


def switching(count, rng):
    return {"means": each(count, [[1, 0]] * 3 + [[0, 0.5]] * 2), "drifts": True}


def test_regret_is_against_the_best_arm_of_each_pull():
    family = own(switching)
    assert (family.problem().steps, family.problem().drifts) == (5, True)
    assert_mean(score(family, Random(), 1000).curve, [0.5, 1, 1.5, 1.75, 2])
    with pytest.raises(InputError, match="last 5 pulls, and the run needs at least 6"):
        family.problem(6)


@pytest.mark.parametrize("built_in", [False, True])
def test_tables_hold_the_means_of_the_coming_pull_and_gaps_those_of_the_last(built_in):
    family = DriftingBandit(drift=0.2, noise=0) if built_in else own(switching, noise=0)
    tasks, rng = family.sample(4, RNG(0)), RNG(1)
    for _ in range(5):
        means = tasks.tables().rewards[:, 0]
        tasks.reset(rng)
        situation = tasks.situation(0, np.ones(4, bool))
        assert (tasks.step(np.ones(4, int), rng)[1] == means[:, 1]).all()
        assert (tasks.gaps_at(situation) == means.max(axis=1, keepdims=True) - means).all()
    assert tasks.optimal_table() is None


def test_the_built_in_means_stay_uniform_and_move_as_told():
    # The best of three uniform means exceeds their average by a quarter.
    assert_mean(score(DriftingBandit(drift=0.3), Random(), 1000, 20).regret, 5)
    before = DriftingBandit(drift=0, switch=0.1).sample(2000, RNG(0))
    means = before.tables().rewards
    before.reset(RNG(1))
    before.step(np.zeros(2000, int), RNG(2))
    assert_mean((abs(before.tables().rewards - means) > 1e-12).ravel(), 0.1)


def test_an_exported_drifting_task_starts_again_at_each_reset():
    env = gymnasium.make("data_gen.gym.export:dpt/own-v0", family=own(switching).family)
    for _ in range(2):
        env.reset()
        assert [env.step(0)[4]["gap"] for _ in range(5)] == [0, 0, 0, 0.5, 0.5]


def test_a_dict_of_the_plain_arrays_is_the_same_family():
    def plain(count, rng):
        return each(count, ANYWHERE), rng.integers(2, size=(count, 3, 2))

    facts = own(plain).facts()
    names = ("transitions", "rewards")
    assert own(lambda n, rng: dict(zip(names, plain(n, rng), strict=True))).facts() == facts


def test_tasks_that_differ_only_in_their_ends_are_split():
    family = own(lambda n, rng: MDP | {"terminal": rng.integers(1, 3, n)})
    train, test = (family.sample_split(s, 9, RNG(0)).listing for s in ("train", "test"))
    assert (train.terminal.argmax(axis=1) + test.terminal.argmax(axis=1) == 3).all()


@pytest.mark.parametrize(
    ("name", "encoding", "rival"),
    [
        ("repairs", "tally", "beb"),
        ("ads", "tally", "psrl_tuned"),
        ("patients", "transitions", "linucb"),
        ("seasons", "transitions", "thompson"),
    ],
)
def test_each_example_gets_defaults_that_fit(name, encoding, rival, caplog):
    recipe = load_recipe(f"examples.forms:{name}")
    network = recipe.model.network
    assert (network.encoding, network.positions) == (encoding, name == "seasons")
    assert rival in recipe.eval.agents and not caplog.text


def test_a_shift_may_outlast_the_recipes_drift_if_its_own_means_do():
    longer = {"eval.episodes": 300}
    recipe = load_recipe("examples.forms:seasons", {"shift": [longer]})
    with pytest.raises(InputError, match="last 200 pulls"):
        read_shifts(recipe)
    longer["task.arguments.pulls"] = 300
    (shift,) = read_shifts(load_recipe("examples.forms:seasons", {"shift": [longer]}))
    assert shift.believed.steps == 300


def test_a_class_is_checked_for_hidden_states_and_traps():
    def sample(horizon):
        return make_family(f"{__name__}:Trap", {"horizon": horizon}).sample(2, RNG(0))

    with pytest.raises(InputError, match="only state 0"):
        sample(1)
    with pytest.raises(InputError, match="can be trapped"):
        sample(None)


@options
class Trap(Family):
    horizon: int | None

    def problem(self, episodes=None):
        return Problem(Spaces((3,), 2, self.horizon), episodes or 1, None)

    def sample(self, count, rng):
        rewards = np.repeat(TRAP["rewards"], 2, axis=1)
        mdps = MDPs(each(count, TRAP["transitions"]), each(count, rewards))
        return TabularTasks(mdps, self.horizon, 0.0)


def test_doubtful_families_are_warned_of(caplog):
    transitions = np.eye(3)[[[0, 1], [1, 0], [2, 2]]]
    family = own(lambda n, rng: MDP | {"transitions": transitions})
    assert make_family(family.family, {"horizon": None}).problem().spaces.horizon == 20
    assert "never reach state 2" in caplog.text and "inf removes the resets" in caplog.text


def arms(count, *rows):
    return np.full((count, *rows, 2), 0.5)


TRAP = {"transitions": np.eye(3)[[[0, 1], [1, 1], [2, 2]]], "rewards": [[1], [0], [0]]}


@pytest.mark.parametrize(
    ("function", "settings", "cause"),
    [
        (lambda n: MDP, {"horizon": 1}, "none of the other 2 states"),
        (lambda n: MDP | {"transitions": STAY}, {}, "none of the other 2 states"),
        (lambda n: MDP | {"starts": 1}, {}, "did you mean start"),
        (lambda n: MDP | {"horizon": 5}, {}, "task.horizon sets that"),
        (lambda n: MDP | {"costs": 1}, {}, "exactly one of"),
        (lambda n: MDP | {"rewards": [0, 1, 0]}, {}, r"rewards must have the shape \(3, 2\)"),
        (lambda n: MDP | {"start": [0.5, 0.2, 0.2]}, {}, "start must sum to one"),
        (lambda n: MDP | {"start": [0.5, 0.5]}, {}, "for each of the 3 states"),
        (lambda n: MDP | {"start": [1, 2, 1]}, {}, "looks like weights"),
        (lambda n: MDP | {"terminal": {3}}, {}, "names state 3"),
        (lambda n: MDP | {"terminal": 0}, {}, "starts in a terminal state"),
        (lambda n: MDP | {"terminal": 1}, {"horizon": "inf"}, "finite task.horizon"),
        (lambda n: MDP | {"transitions": 0 * STAY}, {}, "names its state as terminal"),
        (lambda n: MDP | {"noise": -1}, {}, "noise must be a standard deviation"),
        (lambda n: MDP | {"noise": 1}, {"noise": 2}, "leave task.noise out"),
        (lambda n: MDP | {"noise": np.ones((2, n))}, {}, "tasks must be its first axis"),
        (lambda n: TRAP, {"horizon": "inf"}, "from state 1 is below that from state 0"),
        (lambda n: (each(n, STAY), arms(n, 3), 0), {}, "return a dict"),
        (lambda n: {"costs": arms(n)}, {}, "costs need a standard deviation"),
        (lambda n: {"means": arms(n, 2), "noise": [1, 2]}, {}, "by state or by action"),
        (lambda n: arms(n, 100), {}, "may be pulls or contexts"),
        (lambda n: arms(n, 3), {"horizon": 5}, "a bandit has no task.horizon"),
        (lambda n: {"means": arms(n), "drifts": True}, {}, r"\(509, pulls, arms\)"),
        (lambda n: {"means": arms(n, 3), "contexts": np.ones((4, 2))}, {}, r"\(3, features\)"),
        (lambda n: {"means": lambda x: x}, {}, "array of numbers, not function"),
    ],
)
def test_slips_are_explained(function, settings, cause):
    with pytest.raises(InputError, match=cause):
        own(lambda n, rng: function(n), **settings).problem()


@pytest.mark.parametrize("form", [tuple, list])
@pytest.mark.parametrize(
    "draw",
    [
        lambda count, rng: (ANYWHERE, rng.random((count, 3, 2))),
        lambda count, rng: (ANYWHERE, rng.random((count, 3, 2, 3))),
        lambda count, rng: (rng.dirichlet([1, 1, 1], (count, 3, 2)), np.eye(3, 2)),
        lambda count, rng: (rng.dirichlet([1, 1, 1], (count, 3, 2)), STAY),
    ],
)
def test_a_pair_may_share_an_array_as_a_dict_may(draw, form):
    def tables(wrap):
        family = own(lambda count, rng: wrap(draw(count, rng)))
        # As many tasks as states, so that the shapes alone cannot tell which is shared.
        return family.sample(3, RNG(0)).tables()

    as_dict = tables(lambda pair: dict(zip(MDP, pair, strict=True)))
    np.testing.assert_equal(tuple(tables(form)), tuple(as_dict))
