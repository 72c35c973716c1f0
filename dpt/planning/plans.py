"""What the explorer's planner reads and writes, in arrays that compiled code can take."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

# A plan looks no further than this, or than twice the number of states.
FURTHEST = 200


class Temperament(NamedTuple):
    """Factors on the parts of the bonus. The defaults leave the Gaussian parts alone."""

    # On the variances of a pair's reward and of its move.
    reward: float = 1.0
    move: float = 1.0
    # Evidence worth less than so many tries is settled by the next, and is not Gaussian.
    settling: float = 0.0
    # On what one lucky try would show: a large reward, or a move to a better state.
    prize: float = 0.0
    leap: float = 0.0
    # On both of those in an untried pair, and on the visits at which the luck would pay.
    untried: float = 1.0
    visits: float = 1.0
    # The rate at which it discounts, which fades as pairs are tried.
    impatience: float = 0.0


class Beliefs(NamedTuple):
    """A conjugate prior for each pair, which that pair's own tally updates."""

    reward: Float[np.ndarray, "task state action"]
    # How many observations the priors over the reward and the move are worth.
    reward_weight: Float[np.ndarray, "task state action"]
    move_weight: Float[np.ndarray, "task state action"]
    # The variance of one reward.
    noise: Float[np.ndarray, "task state action"]
    # The last outcome is that the state is terminal.
    moves: Float[np.ndarray, "task state action next_state+1"]

    @classmethod
    def empty(cls, tasks: int, states: int, actions: int) -> Self:
        shapes = [(tasks, states, actions)] * 4 + [(tasks, states, actions, states + 1)]
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


class Plans(NamedTuple):
    # With bonuses, by the steps that are left. More than `depth` would change no choice.
    values: Float[np.ndarray, "task steps_left state"]
    # Their mean and mean square over the states that have been acted in, and over the rest.
    pooled: Float[np.ndarray, "task steps_left 2 2"]
    is_new: Bool[np.ndarray, "task state"]
    depth: Int[np.ndarray, " task"]
    bonus: Float[np.ndarray, " task"]
    temperament: Float[np.ndarray, "task factor"]
    discount: Float[np.ndarray, " task"]
    # The rewards' scale, and the most that a step is taken to pay.
    unit: Float[np.ndarray, " task"]
    ceiling: Float[np.ndarray, " task"]
    # What an untried pair is taken to pay in addition, and the tries after which none is left.
    optimism: Float[np.ndarray, " task"]
    known_after: Int[np.ndarray, " task"]

    @classmethod
    def empty(cls, bonus: Float[np.ndarray, " task"], states: int, steps: int) -> Self:
        tasks = len(bonus)
        ahead = min(steps, max(FURTHEST, 2 * states))
        return cls(
            values=np.zeros((tasks, ahead, states)),
            pooled=np.zeros((tasks, ahead, 2, 2)),
            is_new=np.ones((tasks, states), bool),
            depth=np.zeros(tasks, int),
            bonus=bonus,
            temperament=np.tile(Temperament(), (tasks, 1)),
            discount=np.ones(tasks),
            unit=np.ones(tasks),
            ceiling=np.ones(tasks),
            optimism=np.zeros(tasks),
            known_after=np.zeros(tasks, int),
        )
