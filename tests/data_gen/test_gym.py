import copy
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from baselines.blind import Random
from baselines.errors import InputError
from baselines.tabular.mbie_eb import MBIEEB
from data_gen.gym.export import FamilyEnv
from data_gen.gym.family import GymFamily
from data_gen.rollout import rollout
from data_gen.tasks.registry import FAMILIES
from tests.helpers import assert_mean, score, stderr


class Countdown(gymnasium.Env):
    """Action 6 terminates, and the third step of an episode is cut short."""

    observation_space = gymnasium.spaces.Discrete(4, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.over = 0, False
        return 10, {}

    def step(self, action):
        assert not self.over
        self.time += 1
        terminated, truncated = action == 6, action == 5 and self.time == 3
        self.over = terminated or truncated
        return 10 + self.time, 1.0, terminated, truncated, {}


gymnasium.register("Countdown-v0", Countdown, max_episode_steps=5)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", sorted(FAMILIES.keys() - {"anymdp", "four_boxes", "past_experiments"})
)
def test_our_families_pass_check_env_and_play_whole_episodes(name):
    env = gymnasium.make(f"data_gen.gym.export:dpt/{name}-v0")
    check_env(env.unwrapped)
    for _ in range(2):
        (seen, _), over = env.reset(), False
        while not over:
            seen, _, terminated, truncated, info = env.step(env.action_space.sample())
            assert seen in env.observation_space
            assert info["gap"] >= 0 if env.unwrapped.family.has_gaps else not info
            over = terminated or truncated


def test_an_exported_task_stays_until_a_new_one_is_asked_for():
    env = gymnasium.make("data_gen.gym.export:dpt/bernoulli_bandit-v0", arms=3)

    def gaps(**reset):
        env.reset(**reset)
        return [env.step(arm)[4]["gap"] for arm in range(3)]

    assert gaps(seed=1) == gaps() != gaps(options={"new_task": True})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "horizon"), [("FrozenLake-v1", 30), ("Taxi-v4", 30)])
def test_the_optimal_policy_earns_its_value_in_the_real_environment(name, horizon):
    family = GymFamily(family=f"gym:{name}", horizon=horizon)
    policy = family.sample(1, np.random.default_rng(0)).optimal_table()[0].argmax(axis=-1)
    env, returns = gymnasium.make(name, horizon), np.zeros(1000)
    for episode in range(len(returns)):
        state, _ = env.reset(seed=episode)
        for step in range(horizon):
            state, reward, terminated, _, _ = env.step(policy[step, state])
            returns[episode] += reward
            if terminated:
                break
    # Any agent's return and regret add up to the optimal value, on average.
    scores = score(family, Random(), 1000, episodes=1)
    assert_mean(scores.returns + scores.regret, returns.mean(), stderr(returns))


def test_frozen_lake_has_its_known_optimal_value():
    tasks = GymFamily(family="gym:FrozenLake-v1").sample(1, np.random.default_rng(0))
    assert tasks.dynamics.terminal[0].nonzero()[0].tolist() == [5, 7, 11, 12, 15]
    scores = score(GymFamily(family="gym:FrozenLake-v1"), Random(), 4000, episodes=1)
    # Gymnasium's registry notes an optimum of 0.74 within its 100 steps.
    assert_mean(scores.returns + scores.regret, 0.74, 0.002)


def test_an_optimist_does_not_take_a_hole_for_an_unexplored_state():
    family = GymFamily(family="gym:FrozenLake-v1", horizon=8, arguments={"is_slippery": False})
    assert (score(family, MBIEEB(bonus=0), 10, 60).episode_returns[:, -1] == 1).all()


def test_termination_and_truncation_are_told_apart_and_nothing_is_reset():
    family, rng, seen = GymFamily(family="gym:Countdown-v0"), np.random.default_rng(0), []
    problem = family.problem(2)
    agent = Random().build(problem, 200, rng)
    rollout(family.sample(200, rng), agent, problem, rng, [lambda _, t: seen.append(t)])
    for step in seen:
        active, stops = step.situation.active, step.action == 1
        np.testing.assert_array_equal(step.terminated, active & stops)
        np.testing.assert_array_equal(
            step.truncated, active & ~stops & (step.situation.step == 2)
        )
        np.testing.assert_array_equal(step.reward, active)
        # A truncated step shows its real observation; state 4 stands for the end.
        arrival = np.where(active & ~stops, step.situation.step + 1, 4)
        np.testing.assert_array_equal(step.next_observation, arrival)
    assert seen[5].situation.active.all()
    assert seen[2].truncated.any()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"family": "gym:Pendulum-v1"}, "not Discrete"),
        ({"family": "gym:FrozenLak-v1"}, "Did you mean: `FrozenLake`"),
        ({"family": "gym:CliffWalking-v1"}, "set task.horizon"),
        ({"family": "gym:FrozenLake-v1", "arguments": {"slippery": 0}}, "slippery"),
    ],
)
def test_what_does_not_fit_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        GymFamily(**settings).problem()


def noisy_walk(count, rng):
    moves = rng.dirichlet(np.ones(4), (count, 4, 2))
    paid = rng.random((count, 4, 2, 4))
    return {"transitions": moves, "rewards": paid, "noise": 0.3, "terminal": [3]}


def contexts(count, rng):
    return rng.random((count, 3, 2))


@pytest.mark.parametrize(
    "name",
    [
        *("bernoulli_bandit", "gaussian_bandit", "river", "random_mdp", "chain", "mixed_mdp"),
        *("frozen_lake", "deep_sea", "dark_room", "noisy_walk", "contexts"),
    ],
)
def test_an_exported_task_follows_its_tables(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "exported", sys.modules[__name__])
    env = FamilyEnv(name if name in FAMILIES else f"exported:{name}")
    state, rng, steps = env.reset(seed=0)[0], np.random.default_rng(1), []
    assert env.stock
    for action in rng.integers(env.action_space.n, size=4000).tolist():
        arrival, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, state if env.redraws else arrival, reward))
        state = env.reset()[0] if terminated or truncated else arrival
    *pair, arrival, reward = map(np.array, zip(*steps, strict=True))
    moves, means, variances = (table[0][*pair] for table in env.drawn.tables())
    # Each is a sequence of errors with mean zero, whatever came before.
    for error in (
        (noise := reward - means),
        noise**2 - variances,
        noise[1:] * noise[:-1],
        arrival - moves @ np.arange(moves.shape[1]),
    ):
        assert abs(error.mean()) <= 4 * stderr(error) + 1e-12


@pytest.mark.parametrize("name", ["deep_sea", "dark_room", "key_to_door", "river"])
def test_an_exported_step_has_the_gap_of_the_task_itself(name):
    env, rng = FamilyEnv(name), np.random.default_rng(0)
    state = env.reset(seed=0)[0]
    for _ in range(20):
        task = copy.deepcopy(env.drawn)
        for step, action in enumerate(rng.integers(env.action_space.n, size=env.steps)):
            gap = task.gaps_at(task.situation(step, np.ones(1, bool)))[0, action]
            arrival, reward, ended = task.step(np.array([action]), rng)
            state, *outcome, _, info = env.step(action)
            assert info["gap"] == gap
            if name == "river":
                task.state = np.array([state])
            else:
                assert (state, *outcome) == (arrival[0], reward[0], ended[0])
        env.reset()


def weighted_contexts(count, rng):
    return {"means": contexts(count, rng), "context_probabilities": [0.6, 0.3, 0.1]}


@pytest.mark.parametrize(
    ("name", "chances"), [("contexts", [1 / 3] * 3), ("weighted_contexts", [0.6, 0.3, 0.1])]
)
def test_exported_contexts_are_independent_draws(name, chances, monkeypatch):
    monkeypatch.setitem(sys.modules, "exported", sys.modules[__name__])
    env = FamilyEnv(f"exported:{name}", steps=3001)
    env.reset(seed=0)
    seen = np.array([env.step(0)[0] for _ in range(3000)]).reshape(-1, 2)
    for pair, chance in np.ndenumerate(np.outer(chances, chances)):
        assert_mean(1.0 * (seen == pair).all(axis=1), chance)
