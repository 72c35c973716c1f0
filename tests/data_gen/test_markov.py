"""Random play tells a hidden state from noise."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

from data_gen.gym.family import GymFamily
from data_gen.own.markov import hidden_dependence, log_dependence
from data_gen.tasks.dark_rooms import KeyToDoor


class Corridor(gymnasium.Env):
    """Five slippery cells, of which the last pays noisily. `hides` names what is not shown."""

    observation_space = Discrete(5)
    action_space = Discrete(2)

    def __init__(self, hides=None):
        self.hides = hides

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 2
        self.has_key = False
        self.speed = 1
        self.time = 0
        return self.cell, {}

    def step(self, action):
        move = self.speed if self.hides == "speed" else 2 * action - 1
        self.speed = 2 * action - 1
        if self.np_random.random() < 0.8:
            self.cell = min(max(self.cell + move, 0), 4)
        self.has_key |= self.cell == 0
        self.time += 1
        pays = self.cell == 4 and (self.has_key or self.hides != "key")
        reward = pays + 0.3 * self.np_random.normal()
        return self.cell, reward, self.time == 20, False, {}


gymnasium.register("test/Corridor-v0", Corridor, max_episode_steps=20)


@pytest.mark.parametrize(
    ("hides", "found"),
    [
        (None, None),
        ("key", "a step's reward also depends on the episode's earlier states"),
        ("speed", "the next state also depends on the previous action"),
    ],
)
def test_only_a_hidden_state_is_found(hides, found):
    family = GymFamily(family="gym:test/Corridor-v0", arguments={"hides": hides})
    assert hidden_dependence(family) == found


@pytest.mark.slow
def test_key_to_door_is_found_out_without_being_told():
    assert "a step's reward" in hidden_dependence(KeyToDoor())


def test_evidence_of_dependence_is_rare_without_any():
    rng = np.random.default_rng(0)
    found = [
        log_dependence(rng.random((60, 50)) < 0.3, rng.random(60) < 0.4) for _ in range(99)
    ]
    assert np.mean(np.exp(found) > 20) < 1 / 20
