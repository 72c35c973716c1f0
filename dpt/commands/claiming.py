"""What every command does between checking its input and starting work."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from baselines.errors import InputError
from data_gen.io.ownership import check_output, claim_output
from data_gen.io.share import WHOLE, Share, is_lead
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.runtime import distributed


def refuse_shards(recipe: Recipe, what: str) -> None:
    if recipe.shard:
        raise InputError(f"{what} takes no --shard; only generate and eval can be split so")


def refuse_sharing(recipe: Recipe, what: str) -> None:
    refuse_shards(recipe, what)
    if distributed.share() != WHOLE:
        raise InputError(f"{what} runs in one process; start it without torchrun")


@contextmanager
def claiming(
    recipe: Recipe,
    out: Path,
    command: str,
    identity: Settings,
    share: Share | None = None,
    inputs: Settings | None = None,
) -> Iterator[None]:
    """Take the folder, unless it or this machine does not suit the run.

    Without a `share`, torchrun's lead takes all of it, and the others wait for that.
    """
    claims = share is not None or is_lead()
    if claims:
        check_output(out, command, identity, inputs)
    from dpt.reporting.tracking import wandb_mode

    wandb_mode()
    recipe.task.check_installed()
    if recipe.device == "cuda":
        from dpt.runtime.devices import choose_device

        choose_device(recipe.device)
    with (
        claim_output(out, command, identity, share or WHOLE, inputs)
        if claims
        else nullcontext()
    ):
        distributed.wait()
        yield
        distributed.wait()
