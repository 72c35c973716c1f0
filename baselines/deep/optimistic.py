"""DQN with a bonus for reaching novel observations."""

import numpy as np
from jaxtyping import Float, Shaped

from baselines.deep.learner import DeepLearner
from baselines.deep.replay import Observations, Sample
from baselines.deep.settings import BonusSettings
from baselines.protocol import Problem, Transition


class OptimisticLearner(DeepLearner):
    """The replay holds only the task's rewards, and each bonus is computed as it is used."""

    settings: BonusSettings

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        settings: BonusSettings,
        device: str,
    ) -> None:
        super().__init__(problem, tasks, rng, settings, device)
        self.novelty = settings.novelty(problem, tasks, rng, device)

    def observe(self, transition: Transition) -> None:
        active = transition.situation.active
        if active.any():
            self.novelty.update(self._arrival(transition), active)
        super().observe(transition)

    def stored_reward(self, transition: Transition) -> Float[np.ndarray, " task"]:
        reward = super().stored_reward(transition)
        if not self.settings.stale:
            return reward
        return reward + self._bonus(self._arrival(transition)[:, None])[:, 0]

    def draw_sample(self) -> Sample:
        slots = self.replay.draw(self.settings.batch_size, self.rng)
        sample = self.replay.read(slots)
        if self.settings.stale:
            return sample
        return sample._replace(reward=sample.reward + self._bonus(self.replay.arrivals(slots)))

    def _bonus(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        return (self.settings.bonus * self.novelty(seen)).astype(np.float32)

    def _arrival(self, transition: Transition) -> Shaped[np.ndarray, " task *observation"]:
        # Rounded as the replay stores it, or it would not be found again.
        return transition.next_observation.astype(self.replay.observation.dtype)
