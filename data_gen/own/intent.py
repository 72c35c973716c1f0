"""Catching a listing that is valid, but is not the problem that its author had in mind."""

import numpy as np
from jaxtyping import Bool

from baselines.errors import InputError
from baselines.planning import MDPs
from data_gen.tasks.average_reward import average_reward_gaps, reachable
from data_gen.tasks.listed import Listing, starts_of

# Networks and ridge regressions expect features of about one.
LARGE_FEATURE = 10
# So many tasks without resets are solved at once, so that a trap is found before a run.
SOLVED_TASKS = 64


def check_intent(listing: Listing, horizon: int | None) -> None:
    """Refuse MDPs of several states in which there would be nothing, or no regret, to learn."""
    assert listing.transitions is not None
    met, unmet = _met(listing, horizon)
    if not met.any():
        raise InputError("every episode starts in a terminal state; return another start")
    if listing.start is None and unmet.any() and not met[1:].any():
        raise InputError(
            f"episodes start in state 0, and would show none of the other {len(met) - 1} "
            "states; return a dict with start, their probabilities, or for a contextual "
            "bandit, only means of the shape (count, contexts, arms)"
        )
    if horizon is None:
        if listing.terminal is not None:
            raise InputError("terminal states end episodes, so they need a finite task.horizon")
        few = slice(SOLVED_TASKS)
        mdps = MDPs(listing.transitions[few], listing.rewards[few])
        average_reward_gaps(mdps, starts_of(listing)[few])


def doubts(listing: Listing, horizon: int | None) -> list[str]:
    found = []
    if listing.transitions is not None and listing.start is None:
        unmet = np.flatnonzero(_met(listing, horizon)[1]).tolist()
        if unmet:
            shown = ", ".join(map(str, unmet[:8]))
            if len(unmet) > 8:
                shown += ", …"
            found.append(
                f"episodes start in state 0, and never reach state {shown}; "
                "return a dict with start to choose where they start"
            )
    for name, vectors in (("contexts", listing.contexts), ("arm_features", listing.features)):
        size = 0 if vectors is None else vectors.std()
        if size > LARGE_FEATURE:
            found.append(f"its {name} vary by {size:.3g}; agents learn best from about ±1")
    return found


def reading(listing: Listing) -> str:
    """Say how its arrays were read, under every table."""
    rows = listing.rewards.shape[1]
    said = ["Rewards are minus the costs."] if listing.negated else []
    if listing.drifts:
        said.append("The means drift, and regret is against the best arm at each pull.")
    elif listing.transitions is None and rows > 1:
        if listing.start is not None:
            how = "drawn with the given probabilities"
        else:
            how = "taken in shuffled passes" if listing.has_vectors else "all equally likely"
        said.append(f"Each pull meets one of its task's {rows:,} contexts, {how}.")
    return " ".join(said)


def _met(
    listing: Listing, horizon: int | None
) -> tuple[Bool[np.ndarray, " state"], Bool[np.ndarray, " state"]]:
    """Mark the states that offer a choice in some task, and those that no task reaches."""
    assert listing.transitions is not None
    starts = starts_of(listing)
    live = np.ones_like(starts) if listing.terminal is None else ~listing.terminal
    reached = reachable(listing.transitions, starts, horizon)
    met = np.any(reached & live, axis=0)
    unmet = np.any(live, axis=0) & ~np.any(reached, axis=0)
    return met, unmet
