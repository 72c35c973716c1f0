"""Planning in sparse draws from a Dirichlet posterior."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit
from baselines.protocol import Problem, Situation, Transition
from baselines.tabular.planner import planning_discount
from baselines.tabular.sparse import SparseLearner, SparseMDP, blank_plan, solve
from baselines.tally import Tally

# A smaller chance is not worth an atom of its own.
NEGLIGIBLE = 1e-4


class SampledPlanner(SparseLearner):
    """Merges `draws` posterior draws into one MDP with all their actions, and follows its plan.

    It draws for each episode, unless it has `visits`. Then, and without resets, it draws once a
    pair's count reaches `visits` or, if `doubling`, that times a power of two. The draw waits
    for the next episode unless `every_step`.
    """

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        rewards: Callable[[Tally], np.ndarray],
        weight: float,
        atoms: int,
        draws: int = 1,
        visits: int | None = None,
        sharpness: float = 1.0,
        discount: float | None = None,
        every_step: bool = False,
        doubling: bool = True,
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.rewards = rewards
        self.draws = draws
        self.visits = visits
        self.weight = weight
        self.atoms = atoms
        self.sharpness = sharpness
        self.discount = planning_discount(problem, discount)
        self.doubling = doubling
        self.every_step = every_step or problem.spaces.horizon is None
        self.values, self.policy = blank_plan(problem, tasks, self.discount)
        self.due = np.ones(tasks, bool)
        if visits:
            self.updates = f"when a count reaches {visits}"
            if doubling:
                self.updates += " or doubles"
        else:
            self.updates = "every episode" if problem.spaces.horizon else "when a count doubles"

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0 and not self.visits:
            self.due[:] = True
        if self.every_step or situation.step == 0:
            for task in np.flatnonzero(self.due & situation.active).tolist():
                self.plan(task)
        left = self.problem.spaces.period - situation.step if self.discount == 1 else 0
        merged = self.policy[self.rows, left, situation.observation]
        return merged.astype(np.int64) // self.draws

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        seen = transition.situation
        n = self.tally.counts[self.rows, seen.observation, transition.action].astype(int)
        multiple, remainder = np.divmod(n, self.visits or 1)
        is_power_of_two = multiple & (multiple - 1) == 0
        is_reached = is_power_of_two if self.doubling else multiple == 1
        self.due |= seen.active & (remainder == 0) & is_reached

    def plan(self, task: int) -> None:
        def repeated(table: np.ndarray) -> np.ndarray:
            """With each action repeated, one draw is the merged MDP."""
            return table[task].repeat(self.draws, axis=1)

        tally = Tally(*map(repeated, self.tally)).scaled(self.sharpness)
        successors = repeated(self.successors)
        sizes = repeated(self.sizes)
        rest, sizes, successors, chances = draw_rows(
            tally.next_counts, successors, sizes, self.weight, self.atoms, self.rng
        )
        rewards = self.rewards(tally)
        mdp = SparseMDP(rewards, rest, sizes, successors, chances, self.terminal[task])
        states = np.arange(len(sizes), dtype=np.uint32)[::-1].copy()
        solve(mdp, states, self.values[task], self.policy[task], self.discount, None)
        self.due[task] = False


@njit()
def draw_rows(
    hits: Float[np.ndarray, "state action slot"],
    seen: Int[np.ndarray, "state action slot"],
    known: Int[np.ndarray, "state action"],
    weight: float,
    atoms: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the `rest`, `sizes`, `successors` and `chances` of a posterior draw.

    The prior's share is a Dirichlet process over uniform states, drawn by breaking sticks
    (Sethuraman 1994). What is left after `atoms` of them is spread evenly, as in the mean.
    """
    states, actions, width = hits.shape
    rest = np.empty((states, actions))
    sizes = known.copy()
    successors = np.empty((states, actions, width + atoms), np.uint32)
    chances = np.empty(successors.shape)
    for s in range(states):
        for a in range(actions):
            size = np.int64(known[s, a])
            # The part of the prior's share that has no atom yet.
            left = rng.standard_gamma(weight) if size else 1.0
            total = left
            for slot in range(size):
                successors[s, a, slot] = seen[s, a, slot]
                chances[s, a, slot] = rng.standard_gamma(hits[s, a, slot])
                total += chances[s, a, slot]
            while size < known[s, a] + atoms and left > NEGLIGIBLE * total:
                kept = left * np.exp(-rng.standard_exponential() / weight)
                successors[s, a, size] = int(rng.random() * states)
                chances[s, a, size] = left - kept
                left = kept
                size += 1
            for slot in range(size):
                chances[s, a, slot] /= total
            rest[s, a] = left / total
            sizes[s, a] = size
    return rest, sizes, successors, chances
