"""A recipe: everything that determines a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from baselines.protocol import Problem
from data_gen.collect import Collector, Source
from data_gen.demonstrations import as_player
from data_gen.io.share import Share
from data_gen.labels.registry import labels_named
from data_gen.tasks.base import Family
from dpt.config.agents import AgentChoice
from dpt.config.batching import Batching
from dpt.config.families import task_settings
from dpt.config.reading import Settings
from dpt.config.settings import (
    DataSettings,
    DreamSettings,
    EvalSettings,
    FinetuneSettings,
    LearnSettings,
    OfflineSettings,
    PretrainSettings,
)
from dpt.config.training_sample import with_sample
from dpt.networks.settings import Network, SequenceNetwork
from dpt.planning.settings import ExplorerSettings
from dpt.runtime import distributed


@dataclass(frozen=True)
class Recipe:
    """Validated settings. Make one with `load_recipe`."""

    seed: int
    workers: int | None
    device: str
    precision: str
    trust: tuple[str, ...]
    # A job array's part of the work.
    shard: Share | None
    family: str
    task: Family
    agents: Mapping[str, AgentChoice]
    data: DataSettings
    model: Network
    # What fine-tuning starts from without a checkpoint: `model`, unless that is DREAM.
    policy: Network
    train: PretrainSettings
    # If one is to be trained.
    explorer: ExplorerSettings | None
    finetune: FinetuneSettings
    dream: DreamSettings
    learn: LearnSettings
    eval: EvalSettings
    offline: OfflineSettings
    # Changes to the task, as written. `dpt.config.changes` checks them.
    shift: tuple[Settings, ...]
    # If the task is decided in batches.
    batching: Batching | None = None
    # Where the user's own modules are looked for.
    folders: tuple[str, ...] = field(default=(), compare=False)

    @property
    def eval_problem(self) -> Problem:
        return with_sample(self.task, self.eval.episodes or self.eval.steps, self.eval_seed)

    @property
    def data_problem(self) -> Problem:
        return with_sample(self.task, self.data.episodes, self.seed)

    @property
    def model_sections(self) -> tuple[str, ...]:
        """The sections that decide what `dpt train` makes."""
        return ("model", "train", *["dream"] * (self.model.kind == "dream"))

    @property
    def named_code(self) -> tuple[str, ...]:
        """The backbones of the user's own that a checkpoint may import."""
        own = self.model.backbone if isinstance(self.model, SequenceNetwork) else None
        return (*self.trust, own) if own else self.trust

    @property
    def share(self) -> Share:
        return self.shard or distributed.share()

    @property
    def eval_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    def source(self) -> Source:
        """Return what `data` describes, if it makes sense. Candidates share their weight."""
        data, collectors = self.data, []
        for label, weight in sorted(data.collectors.items()):
            players = [as_player(candidate) for candidate in self.agents[label].candidates]
            collectors += [Collector(label, weight / len(players), each) for each in players]
        options = labels_named(data.labels), data.contexts, data.stride or 1
        return Source(self.task, self.data_problem, tuple(collectors), *options)

    def settings(self, *sections: str) -> Settings:
        """Return the seed, the task, these sections and the agents that they name.

        That is all that decides their results, and `load_recipe` reads it back.
        """
        tuned = [
            *([self.learn.agent] if "learn" in sections else ()),
            *(self.eval.agents if "eval" in sections else ()),
            *(self.offline.agents if "offline" in sections else ()),
        ]
        mixed = [
            *(self.data.collectors if "data" in sections else ()),
            *(self.offline.sources if "offline" in sections else ()),
        ]
        batching = asdict(self.batching) if self.batching else {}
        return {
            "seed": self.seed,
            "task": task_settings(self.family, self.task) | batching,
            **{section: asdict(getattr(self, section)) for section in sections},
            "agents": {n: self.agents[n].settings(tuned=n in tuned) for n in mixed + tuned},
        }
