"""Speed and memory: `python -m experiments.benchmark [PART ...]`.

Each ratio times both of its sides in this run. Rewrites the tables of `docs/speed.md`.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import torch
from transformers import GPT2Config, GPT2Model

from baselines.bandit.ids import IDS
from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import UCB1
from baselines.choice import categorical
from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem, Situation, Transition
from baselines.registry import AGENTS
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tabular.psrl import PSRL
from baselines.tabular.q_learning import QLearning
from baselines.tabular.ucrl2 import UCRL2
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit
from data_gen.tasks.base import Family
from data_gen.tasks.river import River
from dpt.model.agent import ModelAgent
from dpt.model.checkpoint import load_model
from experiments import plain_loops
from experiments.pages import chosen_parts, fill, hardware, markdown_table
from experiments.pretrain import shipped

PAGE = "docs/speed.md"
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


class UncachedGPT2:
    """A model of the paper's size that reads its whole context again for every pull."""

    prior, updates = "none", "every step"

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        size = {"n_embd": 32, "n_layer": 4, "n_head": 4, "n_positions": problem.steps + 1}
        unused = {"vocab_size": 1, "bos_token_id": 0, "eos_token_id": 0}
        self.body = GPT2Model(GPT2Config(**size, **unused, use_cache=False)).eval()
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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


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
    table = markdown_table(header, [[f"{slow:.0f} s", f"{fast:.2f} s", f"{slow / fast:.0f}×"]])
    fill(PAGE, "acting", f"{table}\n\nMeasured on {hardware()}.")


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
    table = markdown_table(["Agent", "Plain loop", "Ours", "Ratio"], rows)
    fill(PAGE, "rollouts", f"{table}\n\nMeasured on {hardware()}.")


def agents() -> None:
    rows = []
    for name, family in {"bernoulli_bandit": BernoulliBandit(), "river": River()}.items():
        speeds = {}
        for agent, options in AGENTS.items():
            with suppress(InputError):
                speeds[agent] = steps_per_second(
                    family, partial(play, family, options().build), 500
                )
        listed = (
            f"`{a}` {speeds[a] / 1e6:.2g}" for a in sorted(speeds, key=speeds.__getitem__)
        )
        rows.append([f"`{name}`", ", ".join(listed)])
    fill(PAGE, "agents", markdown_table(["Family", "Million steps a second"], rows))


def demo() -> None:
    rows = []
    for recipe in ("river", "gaussian_bandit"):
        with TemporaryDirectory() as out:
            command = [sys.executable, "-m", "dpt", "run", recipe, "--out", out]
            start, peak, process = (
                time.perf_counter(),
                0,
                psutil.Popen(command, stdin=subprocess.DEVNULL),
            )
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                time.sleep(0.2)
            assert process.returncode == 0
            rows.append(
                [f"`{recipe}`", f"{time.perf_counter() - start:.0f} s", f"{peak / 1e9:.2f} GB"]
            )
    table = markdown_table(["Recipe", "Wall time", "Peak memory"], rows)
    fill(PAGE, "demo", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    parts = {"acting": acting, "rollouts": rollouts, "agents": agents, "demo": demo}
    for name in chosen_parts(__doc__, list(parts)):
        parts[name]()
