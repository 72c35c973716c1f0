"""Networks by themselves: on the CPU, and on a GPU."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from transformers import GPT2Config, GPT2Model

from data_gen.datasets.writing import collect_shard
from dpt.commands import load_recipe
from dpt.commands.training import mixes_precision
from dpt.config.reading import Settings
from dpt.evaluation.scoring import TaskSet
from dpt.model.checkpoint import load_agent, load_model
from dpt.predictors.inputs import inputs
from dpt.predictors.models import new_model
from dpt.predictors.players import player
from dpt.predictors.pretraining import pretraining_setup
from dpt.runtime.devices import choose_device, describe_device, deterministic
from dpt.training.optimizers import make_optimizers
from experiments.benchmark.timing import seconds
from experiments.pages import ROOT
from experiments.pretrain import FOLDER

LARGE = ROOT / "experiments/large/recipe.yaml"
FEW_TASKS = {"data.fresh": True, "data.tasks": 2000, "workers": 1}
PAPER_BATCH, PULLS = 64, 500


def stepper(
    recipe: object, device: str, precision: str, changes: Settings | None = None
) -> Callable[[], None]:
    """Return a function that takes a whole step, from drawing its batch to the update."""
    settings = load_recipe(str(recipe), FEW_TASKS | {"precision": precision} | (changes or {}))
    setup, steps = pretraining_setup(settings, None), count()
    # Collecting new tasks is no part of a step.
    setup.source.windows.steps = sys.maxsize
    network, place = setup.network, choose_device(device)
    is_mixed = mixes_precision(settings.model.plan(settings), place)
    weights = list(network.to(place).parameters())
    optimizers = make_optimizers(network, setup.model.matrices(), settings.train)

    def step() -> None:
        for optimizer in optimizers:
            optimizer.zero_grad()
        (histories,) = setup.source.draw(next(steps))
        with torch.autocast(device, torch.bfloat16, enabled=is_mixed):
            loss = setup.evaluate(histories)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        for optimizer in optimizers:
            optimizer.step()

    return step


def paper_gpt2() -> GPT2Model:
    # The paper says four heads, but the authors' code always uses one, which is faster.
    size = {"n_embd": 32, "n_layer": 4, "n_head": 1, "n_positions": PULLS + 1}
    unused = {"vocab_size": 1, "bos_token_id": 0, "eos_token_id": 0}
    dropout = {f"{part}_pdrop": 0.0 for part in ("resid", "embd", "attn")}
    return GPT2Model(GPT2Config(**size, **unused, **dropout, use_cache=False))


def plain_stepper() -> Callable[[], None]:
    """Like `stepper`, for the paper's model, on tokens that are ready."""
    body, tokens = paper_gpt2(), torch.randn(PAPER_BATCH, PULLS + 1, 32)
    optimizer = torch.optim.AdamW(body.parameters())

    def step() -> None:
        optimizer.zero_grad()
        body(inputs_embeds=tokens).last_hidden_state.square().mean().backward()
        optimizer.step()

    return step


def step_seconds(step: Callable[[], None], steps: int) -> float:
    """Return the mean time of a step, after one that warms up."""
    with deterministic():
        step()
        return seconds(lambda: [step() for _ in range(steps)]) / steps


def kernels() -> Iterator[list[str]]:
    """The rate counts only matrix products."""
    square = torch.randn(2048, 2048)
    peak = 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(10))
    for recipe, width in (("river", 32), ("gaussian_bandit", 32), ("river", 128)):
        step = stepper(recipe, "cpu", "float32", {"model.width": width})
        taken = step_seconds(step, 100)
        # The counter cannot see into the fused kernel.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            for _ in range(10):
                step()
        rate = counter.get_total_flops() / 10 / taken
        yield [
            f"`{recipe}`, a training step at width {width}",
            f"{1e3 * taken:.1f} ms, {rate / 1e9:.0f} GFLOP/s",
            f"{peak / 1e9:.0f} GFLOP/s, multiplying 2,048 × 2,048 matrices",
            f"{rate / peak:.0%}",
        ]


def gpt2() -> Iterator[list[str]]:
    """Both sides have the paper's size, and one head, as in the authors' code."""
    backbone = {"model.backbone": "hf:gpt2", "train.batch_size": PAPER_BATCH}
    steps = stepper("gaussian_bandit", "cpu", "float32", backbone), plain_stepper()
    ours, plain = (step_seconds(step, 8) for step in steps)
    yield [
        f"`hf:gpt2`, a training step on {PAPER_BATCH} histories",
        f"{1e3 * ours:.0f} ms",
        f"{1e3 * plain:.0f} ms, a plain `GPT2Model`",
        f"{plain / ours:.1f}× as fast",
    ]

    recipe = load_recipe("gaussian_bandit", backbone)
    model = new_model(recipe.model.network, recipe.task, recipe.data_problem, 0)
    task_set = TaskSet(recipe.task, recipe.eval_problem, 0, "test", 200, measures_kl=False)
    ours = seconds(partial(task_set.score, player(model)))
    # The middle pull of every twenty stands for them all.
    body, tokens = paper_gpt2().eval(), torch.randn(task_set.tasks, PULLS, 32)
    with torch.inference_mode():
        pulls = (partial(body, inputs_embeds=tokens[:, :n]) for n in range(10, PULLS, 20))
        plain = 20 * sum(map(seconds, pulls))
    yield [
        f"`hf:gpt2`, acting on {task_set.tasks} tasks of {PULLS} pulls",
        f"{ours:.1f} s",
        f"{plain:.0f} s, rereading its context at every pull",
        f"{plain / ours:.0f}× as fast",
    ]


@torch.no_grad()
def logit_difference(name: str) -> float:
    recipe = load_recipe(name, FEW_TASKS | {"data.tasks": 200})
    (histories,), logits = pretraining_setup(recipe, None).source.draw(0), []
    for device in ("cpu", "cuda"):
        model = load_model(FOLDER / name, choose_device(device))
        logits.append(model(*inputs(model, histories)).cpu())
    return (logits[0] - logits[1]).abs().max().item()


def gpu() -> Iterator[list[str]]:
    if not torch.cuda.is_available():
        return
    card = torch.cuda.get_device_name()

    def row(work: str, there: float, here: float) -> list[str]:
        times = f"{1e3 * there:,.1f} ms on one {card}", f"{1e3 * here:,.1f} ms on the CPU"
        return [work, *times, f"{here / there:.1f}× as fast"]

    recipes = {"`river`": "river", "`gaussian_bandit`": "gaussian_bandit", "Large": LARGE}
    for name, recipe in recipes.items():
        here = step_seconds(stepper(recipe, "cpu", "float32"), 2 if recipe == LARGE else 50)
        for precision in ("float32", "bfloat16"):
            there = step_seconds(stepper(recipe, "cuda", precision), 50)
            yield row(f"{name}, a training step in {precision}", there, here)
    for name in ("river", "gaussian_bandit"):
        recipe, times = load_recipe(name), []
        task_set = TaskSet(recipe.task, recipe.eval_problem, 0, "test", 500, measures_kl=False)
        for device in ("cuda", "cpu"):
            build = load_agent(FOLDER / name, choose_device(device))
            times.append(min(seconds(partial(task_set.score, build)) for _ in range(2)))
        yield row(f"`{name}` as shipped, acting on 500 tasks", *times)
    names = ("river", "gaussian_bandit", "dark_room", "linear_bandit")
    error = f"within {max(map(logit_difference, names)):.0e} on one {card}"
    yield [f"The logits of {len(names)} shipped checkpoints", error, "the CPU's", ""]


def large() -> Iterator[list[str]]:
    """Extrapolate the large recipe's cost, on this machine's GPU if it has one."""
    recipe, device = load_recipe(LARGE), choose_device("auto")
    collect = partial(collect_shard, recipe.source(), 0, "train", 0)
    collect(10)
    generating = seconds(partial(collect, 300)) / 300 * recipe.data.tasks
    rows = recipe.train.batch_size if device.type == "cuda" else 64
    changes = {"train.batch_size": rows, "data.tasks": 100}
    step = step_seconds(stepper(LARGE, device.type, "auto", changes=changes), 5)
    training = step * recipe.train.batch_size / rows * recipe.train.steps
    place = describe_device(device)
    for stage, sample, hours in (
        ("generating", "300 tasks", f"{generating / 3600:,.1f} hours of one core"),
        ("training", f"steps of {rows} rows", f"{training / 3600:,.0f} hours on {place}"),
    ):
        yield [f"The large recipe's {stage}, estimated from {sample}", hours, "", ""]
