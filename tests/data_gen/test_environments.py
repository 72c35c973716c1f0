"""The environment that agents meet is the one asked for, whatever it is made of."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from baselines.blind import Random
from baselines.errors import InputError
from data_gen.gym.family import GymFamily
from dpt.commands import load_recipe
from dpt.config.families import misfit_hint, task_settings
from tests.helpers import assert_mean, play, score

NUMBERS = itertools.count()
MEANS = np.array([0.2, 0.5, 0.9])


def registered(make, limit=None):
    name = f"Test{next(NUMBERS)}-v0"
    gymnasium.register(name, make, max_episode_steps=limit)
    return f"gym:{name}"


def family(make, limit=None, **settings):
    return GymFamily(family=registered(make, limit), **settings)


def numbered(rng):
    return {"number": int(rng.integers(1000))}


class Altered(FrozenLakeEnv):
    """Random play all but never reaches the goal of this lake."""

    def __init__(self, alter):
        super().__init__(map_name="8x8", is_slippery=False)
        self.alter = alter

    def step(self, action):
        return self.alter(self, *super().step(action))


class Ring(gymnasium.Env):
    """Action 1 moves on. A step pays its state's number, plus an offset and noise."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)
    initial_state_distrib = (1, 0, 0)

    def __init__(self, offset=0.0, noise=0.0, bias=0.0, slip=0.0):
        self.noise, self.bias, self.slip = noise, bias, slip
        self.P = [[[(1, (s + a) % 3, s + offset, False)] for a in (0, 1)] for s in range(3)]
        if slip:
            self.P[0][1] = [(0.5, 0, offset, False), (0.5, 1, offset, False)]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        outcomes = self.P[self.place][action]
        _, self.place, mean, _ = outcomes[0 if self.np_random.random() < self.slip else -1]
        return self.place, self.np_random.normal(mean + self.bias, self.noise), False, False, {}


class Arms(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def __init__(self, pay=lambda paid, rng: paid, table=None):
        self.pay = pay
        if table:
            self.P, self.initial_state_distrib = [[table(mean) for mean in MEANS]], [1]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        paid = self.np_random.random() < MEANS[action]
        return 0, self.pay(paid, self.np_random), True, False, {}


class Words(gymnasium.Space):
    """A space that Gymnasium cannot flatten."""


class Errand(gymnasium.Env):
    """It keeps its own time limit, and goes wrong as told at its first step past `after`."""

    observation_space = spaces.Dict(mission=Words(), place=spaces.Box(0, 9, (1,)))
    action_space = spaces.Discrete(2)

    def __init__(self, fault=None, after=0):
        self.fault, self.left = fault, after

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return {"mission": "go", "place": [0]}, {}

    def step(self, action):
        self.time, self.left = self.time + 1, self.left - 1
        place, reward = self.fault() if self.fault and self.left < 0 else (self.time, 0)
        return {"mission": "go", "place": [place]}, reward, False, self.time == 4, {}


def lake():
    return gymnasium.make("FrozenLake8x8-v1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: wrappers.TransformReward(lake(), lambda r: 9 * r), "wrapper TransformReward"),
        (lambda: wrappers.TimeLimit(lake(), 150), "a TimeLimit cuts episodes at 150 steps"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: Altered(lambda _, s, r, *rest: (s, 9 * r, *rest)), "state 63 and paid 9 on"),
        (
            lambda: Altered(lambda _, s, r, end, *rest: (s, r, end or s == 62, *rest)),
            "state 62, and ended the episode",
        ),
        (
            lambda: Altered(lambda _, s, *rest: (0 if s == 62 else s, *rest)),
            "led to state 0, which the table does not list",
        ),
        (lambda: Ring(noise=1, bias=0.1), "on average, where the table has"),
        (lambda: Ring(slip=0.6), "tries, where the table has 0.5"),
        (Errand, "it shows none"),
    ],
)
def test_a_table_that_something_may_alter_is_dropped_for_its_true_cause(make, cause):
    altered = family(make, 200)
    assert not altered.has_gaps
    assert cause in altered.facts()["remark"]


def test_inert_wrappers_keep_the_table():
    assert family(lambda: wrappers.RecordEpisodeStatistics(lake()), 200).has_gaps


@pytest.mark.parametrize(("share", "is_found_early"), [(10, True), (999, False)])
def test_every_task_has_its_table_checked(share, is_found_early):
    def make(number):
        env = FrozenLakeEnv(desc=["SG"])
        return wrappers.ClipReward(env, 0, 0.5) if number % share == share - 1 else env

    mixed = family(make, 5, per_task=f"{__name__}:numbered")
    assert mixed.has_gaps != is_found_early
    if not is_found_early:
        with pytest.raises(InputError, match="in a rare one the wrapper ClipReward"):
            mixed.build([{"number": 998}])


def test_noisy_rewards_keep_their_table_and_reach_the_agents():
    noisy = family(lambda: Ring(noise=0.5), 4)
    _, history, _ = play(noisy, Random(), 50, episodes=10)
    noise = (history.reward - history.state).ravel()
    assert_mean(noise, 0)
    assert_mean(noise**2, 0.25)
    # The best episode earns 0 + 1 + 2 + 2.
    scores = score(noisy, Random(), 200, episodes=1)
    assert_mean(scores.returns + scores.regret, 5)


@pytest.mark.slow
@pytest.mark.parametrize("offset", [-200, 1000])
def test_where_no_episode_ends_early_the_range_is_the_rewards_own(offset):
    ring = family(lambda: Ring(offset), 4)
    problem, facts = ring.problem(), ring.facts()
    assert (problem.min_reward, problem.max_reward) == (offset, offset + 2)
    assert (facts["min_reward"], facts["reward_range"]) == (offset, [offset - 2, offset + 4])
    assert not (problem.ends_early or facts["ends_early"])


def test_where_one_can_the_range_holds_zero():
    for found, expected in [
        (GymFamily(family="gym:CliffWalking-v1", horizon=20).problem(), (-100, 0)),
        # It never pays.
        (family(Errand).problem(), (0, 1)),
    ]:
        assert (found.min_reward, found.max_reward, found.ends_early) == (*expected, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [None, lambda p: [(p, 0, 1, True), (1 - p, 0, 0, True)], lambda p: [(1, 0, p, True)]],
)
def test_one_observation_and_one_step_make_a_bandit(table):
    recipe = load_recipe(registered(lambda: Arms(table=table)), {"eval.agents": "thompson"})
    problem = recipe.eval_problem
    assert (str(problem.spaces), problem.steps) == ("3 arms", 100)
    assert problem.binary_rewards and not problem.ends_early
    scores = score(recipe.task, Random(), 200, episodes=10)
    assert_mean(scores.returns, 10 * MEANS.mean())
    if table:
        assert_mean(scores.regret, 10 * (0.9 - MEANS.mean()))
    else:
        assert np.isnan(scores.regret).all()


def test_a_black_box_is_no_bandit_and_its_records_say_how_to_read_them():
    name = registered(Arms, 1)
    opaque, bandit = GymFamily(family=name, black_box=True), GymFamily(family=name)
    assert str(opaque.problem().spaces) == "2 states, 3 actions, horizon 1"
    assert "task.black_box=true" in misfit_hint(task_settings(name, opaque), bandit)
    assert misfit_hint(task_settings(name, opaque), opaque) == ""


@pytest.mark.slow
def test_a_rare_other_reward_is_never_read_as_0_or_1():
    rare = family(lambda: Arms(lambda paid, rng: 5 if rng.random() < 2e-4 else paid))
    assert (rare.problem().binary_rewards, rare.problem().max_reward) == (False, 5)

    prize = [1]
    name = registered(lambda: Arms(lambda paid, _: paid * prize[0]))
    late, prudent = GymFamily(family=name), GymFamily(family=name, any_rewards=True)
    assert late.problem().binary_rewards and not prudent.problem().binary_rewards
    prize[0] = 5
    with pytest.raises(InputError, match=r"and then paid 5; task\.any_rewards=true"):
        score(late, Random(), 5, episodes=5)
    assert_mean(score(prudent, Random(), 200, episodes=1).returns, 5 * MEANS.mean())


@pytest.mark.parametrize("cells", [64, None])
def test_a_custom_space_is_left_out_and_an_own_time_limit_is_found(cells):
    errand = family(Errand, cells=cells)
    assert errand.problem().spaces.horizon == 4
    assert "Agents do not see mission." in errand.facts()["remark"]
    rng = np.random.default_rng(0)
    (tasks := errand.sample(1, rng)).reset(rng)
    assert len(np.unique([tasks.step(np.zeros(1, int), rng)[0] for _ in range(3)])) == 3


@pytest.mark.parametrize("after", [0, 300])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: (1, np.nan), "paid the reward nan"),
        (lambda: (1, -np.inf), "paid the reward -inf"),
        (lambda: (1, None), "paid the reward None"),
        (lambda: (1, "1"), "paid the reward '1'"),
        (lambda: (np.nan, 0), r"showed the observation .*\[nan\]"),
        (lambda: ("far", 0), "showed the observation .*far"),
        (lambda: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_fault_at_any_step_is_named(fault, cause, after):
    with pytest.raises(InputError, match=rf"Test\d+-v0 {cause}"):
        score(family(lambda: Errand(fault, after), cells=None), Random(), 1, episodes=100)


def test_a_listed_reward_must_be_finite():
    with pytest.raises(InputError, match="lists the reward nan"):
        family(lambda: FrozenLakeEnv(reward_schedule=(np.nan, 0, 0)), 5).problem()
