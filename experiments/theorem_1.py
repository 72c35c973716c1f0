"""Theorem 1 of the DPT paper: with ξ, DPT's episodes are those of posterior sampling.

Every episode of `four_codes` is enumerated, so the distances are exact for each context.
Rewards are left out: given the states and actions, they have one law for every agent.
Tied optimal actions would be chosen uniformly at each step, as in training.
"""

import itertools
from typing import NamedTuple

import numpy as np
import torch

from baselines.tabular.psrl import TruePriorPSRL
from baselines.tally import Tally
from data_gen.history import History
from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.four_codes import FourCodes
from data_gen.tasks.tabular import TabularTasks
from dpt.evaluation.statistics import standard_error
from dpt.model.checkpoint import load_model
from dpt.networks import tensors
from dpt.networks.inputs import Queries
from dpt.networks.transformer import DecisionPretrainedTransformer
from experiments.pages import fill, markdown_table
from experiments.pretrain import shipped

FAMILY = FourCodes()
STEPS = np.arange(FAMILY.horizon)
# Every episode's states and actions, as (episode, step). Episodes start in state 0.
STATES, ACTIONS = np.array(
    [
        ((0, *later_states), actions)
        for later_states in itertools.product(range(3), repeat=FAMILY.horizon - 1)
        for actions in itertools.product(range(2), repeat=FAMILY.horizon)
    ]
).transpose(1, 0, 2)


class Distances(NamedTuple):
    """Total variation from posterior sampling, for each task and its context."""

    model: np.ndarray
    # Of a perfect predictor of a* that draws afresh at every step.
    exact_without_xi: np.ndarray


def distances(model: DecisionPretrainedTransformer, episodes: int, tasks: int) -> Distances:
    """Compare on test tasks, after `episodes` episodes of posterior sampling."""
    rng, problem = stream(0, "test", "theorem", episodes), FAMILY.problem()
    sampled = FAMILY.sample(tasks, rng)
    history = History.blank(tasks, problem.spaces, problem.steps)
    rollout(sampled, TruePriorPSRL().build(problem, tasks, rng), problem, rng, [history.record])
    lengths = np.full(tasks, episodes * FAMILY.horizon)
    tally = history.tally(lengths, problem.spaces)

    prior = FAMILY.prior()
    optimal = TabularTasks(prior.candidates, FAMILY.horizon, "bernoulli").optimal_table()
    policies = optimal / optimal.sum(axis=-1, keepdims=True)
    choices = policies[:, STEPS, STATES, ACTIONS]  # candidate, episode, step
    posterior = prior.posterior(tally)
    moves = sampled.mdps.transitions[:, STATES[:, :-1], ACTIONS[:, :-1], STATES[:, 1:]]

    committed = posterior @ choices.prod(axis=-1)
    redrawn = np.einsum("tc,ceh->teh", posterior, choices).prod(axis=-1)
    learned = np.stack([_model_choices(model, tally, task) for task in range(tasks)])
    return Distances(
        *((moves.prod(-1) * abs(p - committed)).sum(-1) / 2 for p in (learned, redrawn))
    )


@torch.inference_mode()
def _model_choices(model: DecisionPretrainedTransformer, tally: Tally, task: int) -> np.ndarray:
    """Return the probability of each episode's actions, given its states."""
    copies = Tally(*(totals[np.full(len(STATES), task)] for totals in tally))
    lengths = copies.counts.sum(axis=(1, 2)).astype(int)
    problem = FourCodes().problem()
    columns = STATES, ACTIONS, lengths, tensors.episodes_left(problem, lengths)
    queries = Queries(*(tensors.tensor(x[:, None], model.device) for x in columns))
    policy = model(tensors.totals(copies, problem, model.device), queries).softmax(dim=-1)
    return policy.gather(-1, queries.actions[..., None]).flatten(1).prod(dim=-1).cpu().numpy()


if __name__ == "__main__":
    model, rows = load_model(shipped("four_codes")[0]), []
    for episodes in (0, 1, 2, 4, 8, 16):
        found = distances(model, episodes, tasks=1000)
        with_xi, without = (f"{d.mean():.4f} ± {standard_error(d):.4f}" for d in found)
        rows.append([str(episodes), with_xi, f"{found.model.max():.3f}", without])
    header = ["Episodes of context", "Model, with ξ", "Its worst context", "Exact, without ξ"]
    fill("experiments/theorem_1.md", "theorem", markdown_table(header, rows))
