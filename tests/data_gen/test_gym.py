"""Gymnasium's environments as families."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines.blind import Random
from baselines.errors import InputError
from baselines.tabular.mbie_eb import MBIEEB
from data_gen.gym.family import GymFamily
from data_gen.gym.views import Arrays
from data_gen.rollout import rollout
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


def test_nested_observations_are_flattened_as_gymnasium_does():
    inner = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)])
    space = spaces.Dict({"b": inner, "a": spaces.Box(0, 1, (2, 2))}, seed=0)
    seen = [space.sample() for _ in range(20)]
    flat = np.array([spaces.flatten(space, each) for each in seen])
    np.testing.assert_allclose(Arrays(space).show(seen), 2 * flat - 1, atol=1e-6)


class Blurring(gymnasium.Env):
    """All copies write to one array. A copy shows its seed's parity, until it is spoilt."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)
    array, spoilt = np.zeros(2, np.float32), None

    def reset(self, seed=None, options=None):
        self.parity = self.parity if seed is None else seed % 2
        return self.step(0)[0], {}

    def step(self, action):
        self.array[:] = self.parity
        return self.array if self.spoilt is None else self.spoilt, 0, False, False, {}


gymnasium.register("Blurring-v0", Blurring, max_episode_steps=5)


@pytest.mark.parametrize("spoilt", [np.array([0, np.nan]), np.zeros(3), np.array(["a", "b"])])
def test_each_live_array_is_copied_and_checked(spoilt):
    rng, action = np.random.default_rng(0), np.zeros(9, int)
    tasks = GymFamily(family="gym:Blurring-v0", cells=None).sample(9, rng)
    tasks.reset(rng)
    parities = [[env.unwrapped.parity] * 2 for env in tasks.envs]
    assert tasks.step(action, rng)[0].tolist() == parities
    tasks.envs[4].unwrapped.spoilt = spoilt
    with pytest.raises(InputError, match="Blurring-v0 showed the observation"):
        tasks.step(action, rng)
