"""Whether an environment does what its table says."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from jaxtyping import Float, Int
from scipy.special import bdtr, bdtrc

from data_gen.gym.checked import Checked
from data_gen.gym.table import Dynamics, NoTable, read_dynamics
from data_gen.gym.walk import STEPS, Step, random_walk

# Wrappers that change no transition and no reward.
INERT = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)
# Their `step` and `reset` only draw from the table.
TOY_TEXT = (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv)
# More tries of a state and action, for as long as its outcomes are surprising.
RETRIES = (1000, 4000, 16_000)
# How many surprising pairs are tried again at once.
MOST_SUSPECTS = 10
# The most random play, where an environment cannot be put in a state.
LONGEST_WALK = 20_000


class Verdict(NamedTuple):
    table: Dynamics
    # The rewards that it paid, if they are noise around those that it lists.
    noisy: Float[np.ndarray, " value"] | None = None


def trusted_table(env: Checked, horizon: int, is_bandit: bool, steps: int = 0) -> Verdict:
    """Return the table, or raise `NoTable` with the reason that it cannot be used.

    Code other than Gymnasium's is tried in each state, for at least so many steps in all.
    """
    inner: Any = env.unwrapped
    if not all(hasattr(inner, name) for name in ("P", "initial_state_distrib")):
        raise NoTable("it shows none")
    _check_wrappers(env.env, horizon)
    table = read_dynamics(env, is_bandit)
    methods = [getattr(getattr(inner, name), "__func__", None) for name in ("step", "reset")]
    if getattr(inner, "fickle_passenger", False):
        raise NoTable("fickle_passenger changes the destination, which the table leaves out")
    if any(methods == [known.step, known.reset] for known in TOY_TEXT):
        return Verdict(table)
    return _Trial(env, table, horizon, is_bandit).run(steps)


def _check_wrappers(layer: Any, horizon: int) -> None:
    while isinstance(layer, gymnasium.Wrapper):
        if type(layer) not in INERT or vars(layer).keys() & {"step", "reset"}:
            raise NoTable(f"the wrapper {type(layer).__name__} may alter what the table lists")
        if isinstance(layer, wrappers.TimeLimit) and layer._max_episode_steps < horizon:
            raise NoTable(f"a TimeLimit cuts episodes at {layer._max_episode_steps} steps")
        layer = layer.env


class _Trial:
    """Outcomes must be listed ones, and their frequencies and mean rewards as listed."""

    def __init__(self, env: Checked, table: Dynamics, horizon: int, is_bandit: bool) -> None:
        self.env = env
        self.table = table
        self.horizon = horizon
        self.is_bandit = is_bandit
        self.rng = np.random.default_rng(0)
        self.steps = list[Step]()
        self.pairs = np.argwhere(table.possible().any(axis=-1))

    def run(self, steps: int) -> Verdict:
        self.steps += random_walk(self.env, self.rng)
        self.holders = self._holders()
        self._check_starts(max(steps // 20, 10))
        # Enough to meet all but the rare outcomes.
        outcomes = self.table.chance.shape[-1]
        self._try(self.pairs, max(steps // len(self.pairs), 4 * outcomes - 2))
        for times in RETRIES:
            suspects = list(self._surprises(beyond_doubt=False))
            if not suspects:
                break
            self._try(np.array(suspects[:MOST_SUSPECTS]), times)
            causes = list(self._surprises(beyond_doubt=True).values())
            if causes:
                raise NoTable(causes[0])

        state, action, arrival, reward = self._columns()
        listed = self._chances(state, action, arrival) > 0
        listed &= np.isclose(self.table.reward[state, action], reward[:, None], 1e-6, 0)
        return Verdict(self.table, None if listed.any(axis=-1).all() else np.unique(reward))

    def _holders(self) -> list[str]:
        """Name the attributes that hold the state, by which it can be put in any."""
        fields = vars(self.env.unwrapped)
        seen = self.env.reset()[0]
        names = list(fields)
        shown = set()
        for action in self.rng.integers(self.table.chance.shape[1], size=STEPS).tolist():
            numbers = [n for n in names if isinstance(fields.get(n), int | np.integer)]
            names = [name for name in numbers if fields[name] == seen]
            shown.add(seen)
            if len(names) < 2 < len(shown):
                break
            seen, _, *ended, _ = self.env.step(action)
            seen = self.env.reset()[0] if any(ended) else seen
        return names if len(shown) > 1 else [name for name in names if name in ("s", "state")]

    def _try(self, pairs: Int[np.ndarray, "pair 2"], times: int) -> None:
        if not (self.holders or self.is_bandit):
            return self._wander(len(pairs) * times)
        time = 0
        for state, action in self.rng.permutation(np.repeat(pairs, times, axis=0)).tolist():
            if time == 0:
                self.env.reset()
            if not self.is_bandit:
                vars(self.env.unwrapped).update(dict.fromkeys(self.holders, state))
            arrival, reward, terminated, truncated, _ = self.env.step(action)
            self.steps.append(Step(time, state, action, arrival, reward, terminated, truncated))
            time = 0 if terminated or truncated else time + 1

    def _wander(self, steps: int) -> None:
        untried = set(map(tuple, self.pairs.tolist()))
        for _ in range(max(LONGEST_WALK // steps, 1)):
            self.steps += random_walk(self.env, self.rng, steps)
            untried -= {(step.seen, step.action) for step in self.steps}
            if not untried:
                return
        # A departure is the better reason, if there was one.
        self._columns()
        raise NoTable(
            f"random play does not reach state {min(untried)[0]} to check it, "
            "and no attribute holds the state's number"
        )

    def _check_starts(self, count: int) -> None:
        if self.is_bandit:
            return
        start = self.table.start
        found = np.bincount([self.env.reset()[0] for _ in range(count)], minlength=len(start))
        is_unlikely = _tail(found, count, start) < 1e-12
        if is_unlikely.any():
            state = is_unlikely.argmax()
            raise NoTable(
                f"{found[state]} of {count} episodes started in state {state}, "
                f"whose listed chance is {start[state]:.3g}"
            )

    def _chances(
        self, state: np.ndarray, action: np.ndarray, arrival: np.ndarray
    ) -> Float[np.ndarray, "step outcome"]:
        leads_there = self.table.successor[state, action] == arrival[:, None]
        return self.table.chance[state, action] * leads_there

    def _columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the states, actions, arrivals and rewards, if the table allows them all."""
        time, state, action, arrival, reward, terminated, truncated = map(
            np.array, zip(*self.steps, strict=True)
        )
        if self.is_bandit:
            return 0 * action, action, 0 * action, reward
        ends = self.table.terminal[arrival]
        faults = {
            "which the table does not list": ~self._chances(state, action, arrival).any(-1),
            "and ended the episode, unlike in the table": terminated & ~ends,
            "and did not end the episode, unlike in the table": ends & ~terminated,
            "and cut the episode short": truncated & ~ends & (time < self.horizon - 1),
        }
        for fault, wrong in faults.items():
            if wrong.any():
                at = wrong.argmax()
                raise NoTable(f"{_move(state[at], action[at], arrival[at])}, {fault}")
        return state, action, arrival, reward

    def _surprises(self, beyond_doubt: bool) -> dict[tuple[int, int], str]:
        """Describe the states and actions whose outcomes are far off, the furthest first."""
        errors, chance = (6, 1e-12) if beyond_doubt else (4, 1e-5)
        state, action, arrival, reward = self._columns()
        shape = (*self.table.chance.shape[:2], len(self.table.start))
        numbered = np.ravel_multi_index((state, action, arrival), shape)
        moves, move, count = np.unique(numbered, return_inverse=True, return_counts=True)
        state, action, arrival = np.unravel_index(moves, shape)
        chances = self._chances(state, action, arrival)
        rewards = self.table.reward[state, action]
        likely = chances.sum(axis=-1)
        listed = (chances * rewards).sum(axis=-1) / likely
        excess = np.bincount(move, reward - listed[move]) / count
        noise = reward - (listed + excess)[move]

        # A few tries may all be alike, so they are taken to be as noisy as the rest.
        own = np.bincount(move, noise**2) / count
        pooled = (noise**2).mean()
        if_few = np.maximum(pooled, own) if beyond_doubt else pooled
        variance = np.where(count < 100, if_few, own)
        tolerance = errors * np.sqrt(variance / count) + 1e-6 * np.abs(listed)
        # A large reward may be too rare to have turned up yet.
        largest = np.abs((rewards - listed[:, None]) * (chances > 0)).max(axis=-1)
        unseen = 10 * np.maximum(largest, np.abs(noise).max())
        if beyond_doubt:
            tolerance += unseen / count
        # All tries together show a bias that is too slight to show in any one move.
        total = len(reward)
        bias = excess @ count / total
        margin = 7 * (reward - listed[move]).std() / total**0.5 + unseen.max() / total
        is_biased = abs(bias) > margin + 1e-6 * np.abs(listed).max()

        pair = moves // shape[2]
        tries = np.bincount(pair, count)[pair].astype(int)
        is_odd = _tail(count, tries, likely) < chance
        distance = np.abs(excess) / tolerance.clip(1e-30)
        order = np.argsort(-distance, kind="stable")
        causes = {}
        is_off = distance > 1
        is_off[order[0]] |= is_biased
        for at in order[(is_odd | is_off)[order]]:
            how = (
                f"in {count[at]} of {tries[at]} tries, where the table has {likely[at]:.3g}"
                if is_odd[at]
                else f"and paid {listed[at] + excess[at]:.4g} on average, "
                f"where the table has {listed[at]:.4g}"
            )
            causes[int(state[at]), int(action[at])] = (
                f"{_move(state[at], action[at], arrival[at])} {how}"
            )
        return causes


def _move(state: int, action: int, arrival: int) -> str:
    return f"action {action} in state {state} led to state {arrival}"


def _tail(found: np.ndarray, tries: np.ndarray | int, chance: np.ndarray) -> np.ndarray:
    """The probability of a binomial count at least as far out, on its own side."""
    chance = np.clip(chance, 0, 1)
    return np.minimum(bdtr(found, tries, chance), bdtrc(found - 1, tries, chance))
