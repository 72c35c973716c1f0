"""All that happens around the loop: resuming, saving, logging and validating."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from baselines.errors import InputError
from baselines.protocol import AgentFactory
from data_gen.io.progress import progress_bar
from data_gen.io.share import is_lead
from data_gen.seeding import stream
from dpt.config.settings import TrainSettings
from dpt.evaluation.scoring import TaskSet, curve_episodes
from dpt.model.card import write_model_card
from dpt.model.checkpoint import save_checkpoint
from dpt.model.folder import read_record
from dpt.reporting.tracking import Tracker
from dpt.runtime import distributed
from dpt.runtime.devices import describe_device, forked_generators
from dpt.runtime.interruption import Interruption
from dpt.runtime.resume import RESUME, restore_state, save_state


@dataclass
class Monitor:
    out: Path
    # The recipe's section for this training, and that section's settings.
    section: str
    settings: TrainSettings
    validation: TaskSet | None
    # The model, as it plays the validation tasks.
    agent: AgentFactory | None
    device: torch.device
    # Stored as the checkpoint's recipe, and as the cost of the one that it started from.
    recipe: Mapping[str, Any]
    earlier: Mapping[str, Any] | None = None

    @contextmanager
    def watching(
        self, setup: Any, optimizers: list[torch.optim.Optimizer]
    ) -> Iterator[Iterator[int]]:
        """Yield the steps left. The last has a rate of zero, and only checks the weights."""
        self.setup = setup
        self.optimizers = optimizers
        self.progress: dict[str, Any] = {"step": 0, "tokens": 0, "seconds": 0.0}
        if (self.out / RESUME).exists():
            self.progress = restore_state(self.out, setup.network, optimizers)
        trained = (p.numel() for p in setup.kept.parameters() if p.requires_grad)
        self.progress |= {"device": describe_device(self.device), "parameters": sum(trained)}
        if self.earlier:
            self.progress["start"] = self.earlier
        start = self.progress["step"]
        self.saved = start
        self.tokens = 0
        self.began = time.perf_counter()
        with ExitStack() as stack:
            enter = stack.enter_context
            self.tracker = None
            if is_lead():
                self.tracker = enter(Tracker(self.out, self.section, self.recipe, start))
            self.bar = enter(progress_bar("Training", self.settings.steps, "step", done=start))
            self.interruption = enter(Interruption())
            enter(forked_generators(self.device))
            try:
                yield self._steps(start)
            except FloatingPointError:
                if self.progress["step"] == 0:
                    raise InputError(
                        "the loss or its gradient is NaN, before any update"
                    ) from None
                section = "finetune" if self.section == "finetune" else "train"
                rates = f"a lower {section}.muon_rate and {section}.adam_rate"
                raise InputError(
                    f"the loss became NaN at step {self.progress['step']}; {self.out} keeps "
                    f"the checkpoint of step {self.saved}. "
                    f"Try another seed, or {rates}"
                ) from None
        if is_lead():
            (self.out / RESUME).unlink()

    def count(
        self, weight: float, inputs: Sequence[Any], loss: Tensor, more: Mapping[str, Tensor]
    ) -> None:
        self.tokens += sum(getattr(part, "tokens", 0) for part in inputs)
        for name, value in {"loss": loss, **more}.items():
            self.sums[name] = self.sums.get(name, 0) + weight * value.detach()

    def check(self, norm: Tensor) -> None:
        """Save, log and validate, if they are due. `norm` is that of the step's gradient."""
        settings = self.settings
        step = self.progress["step"]
        is_last = step == settings.steps
        logs = step > 0 and (step % settings.log_every == 0 or is_last)
        validates = step > 0 and (step % settings.validate_every == 0 or is_last)
        tokens, interruptions = distributed.total(self.tokens, self.interruption.asked)
        self.tokens = int(tokens)
        stops = interruptions > 0
        # Training can continue only from the start of a round.
        round_steps = self.setup.source.resumes_every
        save_every = math.ceil(settings.save_every / round_steps) * round_steps
        wants_saving = stops or validates or step % save_every == 0
        saves = wants_saving and (step % round_steps == 0 or is_last)
        # Reading a number makes the host wait for a GPU, so it is done seldom.
        if (self.device.type == "cpu" or logs or saves) and not norm.isfinite():
            raise FloatingPointError
        if is_last:
            with self.interruption.at_once():
                self.setup.finish()
        self.progress["seconds"] += time.perf_counter() - self.began
        if saves and self.tracker:
            self._save()
        if saves and stops:
            distributed.wait()
            raise KeyboardInterrupt
        if logs:
            self._log(norm)
        if validates and self.tracker:
            with self.interruption.at_once():
                self._validate(self.tracker, step)
        self.began = time.perf_counter()

    def _steps(self, start: int) -> Iterator[int]:
        for step in range(start, self.settings.steps + 1):
            # So that a backbone's dropout is the same in a resumed run.
            seed = int(stream(self.recipe["seed"], "dropout", step).integers(2**63))
            torch.default_generator.manual_seed(seed)
            if self.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            self.progress["step"] = step
            self.tokens = 0
            self.sums: dict[str, Any] = {}
            yield step
            self.progress["tokens"] += self.tokens
            if step < self.settings.steps:
                self.bar.update(1)

    def _save(self) -> None:
        # The last step may fall within a round, from where training could not continue.
        if self.progress["step"] % self.setup.source.resumes_every == 0:
            save_state(self.out, self.setup.network, self.optimizers, self.progress)
        save_checkpoint(self.setup.kept, self.out, self.recipe, self.progress)
        write_model_card(read_record(self.out))
        self.saved = self.progress["step"]

    def _log(self, norm: Tensor) -> None:
        """Every process adds its part of the loss, and only the lead has a tracker."""
        totals = distributed.total(*map(float, self.sums.values()))
        metrics = dict(zip(self.sums, totals, strict=True))
        metrics |= {"gradient_norm": norm.item(), "tokens": self.progress["tokens"]}
        if self.tracker:
            self.tracker.log(
                self.progress["step"], {f"train/{n}": x for n, x in metrics.items()}
            )

    @torch.no_grad()
    def _validate(self, tracker: Tracker, step: int) -> None:
        """Log the loss on held-out histories and the regret on validation tasks."""
        if not self.validation or not self.agent:
            return
        self.setup.network.eval()
        scores = self.validation.score(self.agent)
        losses = [self.setup.evaluate(batch).item() for batch in self.setup.source.held_out()]
        measured: dict[str, Any] = {
            "loss": losses or math.nan,
            "regret": scores.regret,
            "return": scores.returns,
            "kl": scores.kl,
        }
        metrics = {n: float(np.mean(x)) for n, x in measured.items() if np.isfinite(x).all()}
        tracker.log(step, {f"validation/{name}": mean for name, mean in metrics.items()})
        if "regret" in metrics:
            points = curve_episodes(self.validation.problem)
            curves = {"dpt": scores.curve.mean(axis=0)}
            tracker.log_curves(step, "validation/regret_curve", points, curves)
        self.bar.set_postfix(metrics, refresh=False)
