"""Agents in the rollout loop, beside the code that one would first write."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from transformers import GPT2Config, GPT2Model

from baselines.bandit.ids import IDS
from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import UCB1
from baselines.choice import categorical
from baselines.deep.agents import BootstrappedDQN, DeepBaseline
from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem, Situation, Spaces, Transition
from baselines.registry import AGENTS
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tabular.psrl import PSRL
from baselines.tabular.q_learning import QLearning
from baselines.tabular.ucrl2 import UCRL2
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit
from data_gen.tasks.base import Family
from data_gen.tasks.deep_sea import DeepSea
from data_gen.tasks.river import River
from dpt.agents.model_agent import ModelAgent
from dpt.model.checkpoint import load_model
from dpt.model.inputs import one_hot
from experiments.benchmark import plain_loops
from experiments.benchmark.timing import PAGE, publish, seconds
from experiments.pages import fill, markdown_table
from experiments.pretrain import shipped

BATCH = 2000
# One agent of each kind, and a plain loop of the same rule.
YARDSTICKS = {
    "`ucb1`": (BernoulliBandit(), UCB1(), plain_loops.ucb1),
    "`thompson`": (BernoulliBandit(), Thompson(), plain_loops.thompson),
    "`ids`": (BernoulliBandit(), IDS(), plain_loops.ids),
    "`psrl`": (River(), PSRL(), plain_loops.psrl),
    "`mbie_eb`, every step": (River(), MBIEEB(update="step"), plain_loops.mbie_eb),
    "`ucrl2`": (River(), UCRL2(bonus=0.03), plain_loops.ucrl2),
    "`q_learning`": (River(), QLearning(), plain_loops.q_learning),
}


def paper_gpt2(steps: int) -> GPT2Model:
    # The paper says four heads, but the authors' code always uses one, which is faster.
    size = {"n_embd": 32, "n_layer": 4, "n_head": 1, "n_positions": steps + 1}
    unused = {"vocab_size": 1, "bos_token_id": 0, "eos_token_id": 0}
    dropout = {f"{part}_pdrop": 0.0 for part in ("resid", "embd", "attn")}
    return GPT2Model(GPT2Config(**size, **unused, **dropout, use_cache=False))


class PlainMember:
    """One member of a bootstrapped DQN, as ordinary modules."""

    def __init__(self, spaces: Spaces, settings: BootstrappedDQN) -> None:
        nn, width, self.settings = torch.nn, settings.width, settings
        self.trained, self.prior = (
            nn.Sequential(
                nn.Linear(spaces.states, width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, spaces.actions),
            )
            for _ in range(2)
        )
        self.target = copy.deepcopy(self.trained)
        self.optimizer = torch.optim.Adam(self.trained.parameters(), settings.rate)

    def fit(self, seen, action, reward, next_seen, continues) -> None:
        with torch.no_grad():
            now, later = (self.settings.prior_scale * self.prior(x) for x in (seen, next_seen))
            targets = reward + self.settings.discount * continues * (
                self.target(next_seen) + later
            ).amax(dim=-1)
        values = (self.trained(seen) + now).gather(-1, action[:, None])[:, 0]
        self.optimizer.zero_grad()
        (values - targets).square().mean().backward()
        self.optimizer.step()


class UncachedGPT2:
    """A model of the paper's size that reads its whole context again for every pull."""

    prior, updates = "none", "every step"

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        self.body = paper_gpt2(problem.steps).eval()
        self.arms, self.rng = problem.spaces.actions, rng
        self.embed, self.head = (
            torch.nn.Linear(self.arms + 1, 32),
            torch.nn.Linear(32, self.arms),
        )
        self.tokens = torch.zeros(tasks, 1, self.arms + 1)

    @torch.inference_mode()
    def act(self, situation: Situation) -> np.ndarray:
        hidden = self.body(inputs_embeds=self.embed(self.tokens)).last_hidden_state
        return categorical(self.head(hidden[:, -1]).softmax(dim=-1).numpy(), self.rng)

    def observe(self, transition: Transition) -> None:
        token = np.column_stack([np.eye(self.arms)[transition.action], transition.reward])
        self.tokens = torch.cat([self.tokens, torch.tensor(token).float()[:, None]], dim=1)


def play(family: Family, build: AgentFactory, tasks: int, episodes: int | None = None) -> None:
    rng, problem = np.random.default_rng(0), family.problem(episodes)
    rollout(family.sample(tasks, rng), build(problem, tasks, rng), problem, rng, [])


def acting() -> None:
    model = load_model(shipped("gaussian_bandit")[0])
    times = []
    for build in (UncachedGPT2, partial(ModelAgent, model)):
        play(GaussianBandit(), build, tasks=2, episodes=2)
        times.append(seconds(partial(play, GaussianBandit(), build, tasks=200)))
    slow, fast = times
    header = ["Uncached `GPT2Model`", "Shipped checkpoint", "Ratio"]
    publish(PAGE, "acting", header, [[f"{slow:.0f} s", f"{fast:.2f} s", f"{slow / fast:.0f}×"]])


def play_plainly(
    family: Family, loop: Callable[..., float], tasks: int, episodes: int | None = None
) -> list[float]:
    rng, steps = np.random.default_rng(0), family.problem(episodes).steps
    return [
        loop(*task, steps, rng) for task in zip(*family.sample(tasks, rng).mdps, strict=True)
    ]


def steps_per_second(family: Family, play_tasks: Callable[[int], object], tasks: int) -> float:
    """The best of three runs, which leaves out compiling and building tables."""
    fastest = min(seconds(partial(play_tasks, tasks)) for _ in range(3))
    return tasks * family.problem().steps / fastest


def rollouts() -> None:
    rows = []
    for name, (family, baseline, loop) in YARDSTICKS.items():
        plain = steps_per_second(family, partial(play_plainly, family, loop), 20)
        batched = steps_per_second(family, partial(play, family, baseline.build), BATCH)
        rows.append(
            [name, f"{plain / 1e6:.4f}", f"{batched / 1e6:.2f}", f"{batched / plain:.0f}×"]
        )
    publish(PAGE, "rollouts", ["Agent", "Plain loop", "Ours", "Ratio"], rows)


def agents() -> None:
    rows = []
    for name, family in {"bernoulli_bandit": BernoulliBandit(), "river": River()}.items():
        speeds = {}
        for agent, options in AGENTS.items():
            if issubclass(options, DeepBaseline):
                continue
            with suppress(InputError):
                speeds[agent] = steps_per_second(
                    family, partial(play, family, options().build), 500
                )
        listed = (
            f"`{a}` {speeds[a] / 1e6:.2g}" for a in sorted(speeds, key=speeds.__getitem__)
        )
        rows.append([f"`{name}`", ", ".join(listed)])
    fill(PAGE, "agents", markdown_table(["Family", "Million steps a second"], rows))


def ensemble() -> None:
    family, rng, settings = DeepSea(horizon=20), np.random.default_rng(0), BootstrappedDQN()
    problem = family.problem(200)
    agent = BootstrappedDQN(warmup=problem.steps + 1).build(problem, 1, rng)
    rollout(family.sample(1, rng), agent, problem, rng, [])
    samples = [agent.draw_sample() for _ in range(100)]
    members = [PlainMember(problem.spaces, settings) for _ in range(settings.members)]

    def batched() -> None:
        for sample in samples:
            agent.fit(sample, np.ones(1, bool))

    def looped() -> None:
        for sample in samples:
            seen, action, reward, next_seen, continues, _ = (
                torch.from_numpy(c[0]) for c in sample
            )
            seen, next_seen = (one_hot(x, problem.spaces.states) for x in (seen, next_seen))
            for member in members:
                member.fit(seen, action, reward, next_seen, continues)

    with threadpool_limits(1):
        slow, fast = (min(seconds(work) for _ in range(3)) * 10 for work in (looped, batched))
    publish(
        PAGE,
        "ensemble",
        ["Loop over members", "Batched", "Ratio"],
        [[f"{slow:.1f} ms", f"{fast:.2f} ms", f"{slow / fast:.1f}×"]],
    )
