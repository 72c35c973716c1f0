"""Trying a backbone and the user's own loss before any work is spent on them."""

import inspect

from data_gen.io import own_modules
from data_gen.io.own_code import fingerprint, resolve
from data_gen.io.storage import checksum
from dpt.config.recipe import Recipe
from dpt.networks.settings import Network, SequenceNetwork


def check_network(recipe: Recipe, network: Network, loss: str | None = None) -> dict[str, str]:
    """Return what shows a later change in the user's code: its files, and its outputs."""
    found = {}
    if isinstance(network, SequenceNetwork):
        from dpt.model.checkpoint import new_model
        from dpt.networks.sequence import SequenceModel

        network.require_trust(recipe.named_code)
        model = new_model(network, recipe.task, recipe.data_problem, seed=0)
        if network.is_own and isinstance(model, SequenceModel):
            found[network.backbone] = model.probe()
    if loss:
        import torch

        from dpt.model.checkpoint import seeded
        from dpt.training.losses import own_loss

        actions = recipe.data_problem.spaces.actions
        outputs = torch.arange(8.0 * actions).sin().reshape(8, actions).requires_grad_()
        with seeded(0):
            found[loss] = own_loss(loss)(outputs, outputs.detach().flip(0).softmax(-1)).detach()
    files = own_modules.sources()
    modules = {getattr(inspect.getmodule(resolve(path)), "__name__", "") for path in found}
    traces = {f"module {name}": checksum(files[name]) for name in modules & files.keys()}
    for path, output in found.items():
        # Rounding hides a machine's last digits, and adding zero hides the sign of −0.
        traces[f"the output of {path}"] = fingerprint(output.numpy().round(2) + 0.0)
    return traces
