"""The networks that `model` chooses among: each one's options, and the tasks that it fits."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Spaces
from data_gen.io.own_code import is_import_path, typed
from data_gen.tasks.base import Family
from dpt.config.checking import as_section, construct, field_names, suggest

HUGGING_FACE = "hf:"


class Network(ABC):
    """A network's options. Those that it lacks are off."""

    kind: str = "dpt"
    width: int
    # Whether a query sees the episode's earlier choices: the paper's ξ.
    xi: bool = False
    # Whether it also sees the episode's rewards, and so learns at every step.
    reads_rewards: bool = False
    # Whether context tokens carry their time. Context layers then read each episode alone.
    positions: bool = False
    # Whether to drop repeated transitions, which a deterministic task allows.
    distinct: bool = False
    # The context is only so many of the latest episodes.
    window: int | None = None
    # Whether each step joins the context at once, instead of when its episode ends.
    each_step: bool = False
    # Whether the model is told how many episodes are left.
    budget: bool = False
    # Its label, in place of a*: the collector's next action, or each action's reward.
    predicts: str | None = None
    # Whether it predicts the task, for a planner.
    plans: ClassVar[bool] = False
    # What it reads.
    context: ClassVar[Literal["tally", "transitions", "sequence", "trials"]]

    @abstractmethod
    def __str__(self) -> str:
        """Say what it is, since not every network is a transformer."""

    @abstractmethod
    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        """Say why it cannot be trained on this family, if it cannot."""

    def serves(self, made_for: Spaces, exchangeable: bool, spaces: Spaces) -> bool:
        """A tally of exchangeable actions takes any number of them."""
        is_any = exchangeable and self.context == "tally"
        return made_for == (replace(spaces, actions=made_for.actions) if is_any else spaces)

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        """Return roughly what it holds for each task, over a run of so many steps."""
        return 0

    def require_trust(self, trust: Collection[str]) -> None:  # noqa: B027
        """Refuse it if it would import code that is not among the caller's import paths."""


@options
class Attention(Network):
    """Context layers read the data, and query layers then play an episode against it."""

    width: PositiveInt = 48
    heads: PositiveInt = 4
    context_layers: NonNegativeInt = 2
    query_layers: NonNegativeInt = 2
    xi: bool = True
    budget: bool = False
    predicts: Literal["collector", "reward"] | None = None

    def __post_init__(self) -> None:
        require_whole_heads(self.width, self.heads)

    @property
    def layers(self) -> int:
        return self.context_layers + self.query_layers


@options
class TallyNetwork(Attention):
    context: ClassVar[Literal["tally"]] = "tally"
    encoding: str = "tally"
    query_layers: PositiveInt = 2

    def __str__(self) -> str:
        return f"{self.layers}-layer transformer on a tally"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        shows_features = spaces.action_features and not task.problem().hidden_features
        if spaces.observation_kind != "index" or shows_features:
            return "a tally cannot count what it shows; use model.encoding=transitions"
        return None

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        pairs = spaces.states * spaces.actions
        # The tally in double precision, the features that are made of it, and the caches.
        return 40 * pairs * spaces.states + 8 * self.width * self.layers * (
            pairs + spaces.period
        )


@options
class GraphNetwork(TallyNetwork):
    encoding: str = "graph"
    # It plans instead of querying.
    query_layers: Annotated[int, Field(ge=0, le=0)] = 0

    def __str__(self) -> str:
        plural = "s" * (self.layers > 1)
        return f"value-iteration network with {self.layers or 'no'} transformer layer{plural}"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        if not self.serves(spaces, False, spaces):
            return "model.encoding=graph needs numbered states, episodes and no arm features"
        return None

    def serves(self, made_for: Spaces, exchangeable: bool, spaces: Spaces) -> bool:
        finite = spaces.observation_kind == "index" and not spaces.action_features
        return finite and spaces.horizon is not None and not spaces.actors


@options
class TransitionNetwork(Attention):
    context: ClassVar[Literal["transitions"]] = "transitions"
    encoding: str = "transitions"
    query_layers: PositiveInt = 2
    reads_rewards: bool = False
    positions: bool = False
    distinct: bool = False
    window: PositiveInt | None = None
    each_step: bool = False

    def __str__(self) -> str:
        return f"{self.layers}-layer transformer on transitions"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        independent_tokens = not (self.context_layers or self.xi or self.window)
        if self.each_step and not (task.stationary and self.distinct and independent_tokens):
            return "each_step needs a room, model.distinct, and no xi, window or context layers"
        if self.distinct and not task.deterministic:
            return "model.distinct would lose evidence, as the task is not deterministic"
        if self.distinct and self.positions:
            return "model.distinct drops the order that model.positions reads"
        return "model.reads_rewards needs model.xi" if self.reads_rewards > self.xi else None

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        tokens = min(steps, (self.window or steps) * spaces.period)
        tokens = spaces.states * spaces.actions if self.distinct else tokens
        return 8 * self.width * self.layers * (tokens + spaces.period)


@options
class SequenceNetwork(Network):
    """One token for each step, through any causal backbone."""

    context: ClassVar[Literal["sequence"]] = "sequence"

    # `hf:NAME`, or the import path of a module that is built as `Net(width, layers)`.
    backbone: str
    width: PositiveInt = 32
    heads: PositiveInt = 1
    layers: PositiveInt = 4
    # More keywords for the backbone, or for its `transformers` configuration.
    arguments: Annotated[dict[str, Any], Field(default_factory=dict)]
    # Each token shows the present state, or as in the paper, only the first one does.
    layout: Literal["interleaved", "paper"] = "interleaved"
    budget: bool = False
    predicts: Literal["collector", "reward"] | None = None

    def __post_init__(self) -> None:
        if not is_import_path(self.backbone):
            raise InputError(
                f"backbone cannot be {self.backbone}: it is dpt, hf:NAME as in hf:gpt2, "
                "or your own as in my_file:Net"
            )
        require_whole_heads(self.width, self.heads)

    def __str__(self) -> str:
        return f"{self.layers}-layer {self.backbone} on transitions"

    @property
    def is_own(self) -> bool:
        return not self.backbone.startswith(HUGGING_FACE)

    def require_trust(self, trust: Collection[str]) -> None:
        if self.is_own and self.backbone not in trust:
            raise InputError(
                f"this checkpoint's backbone is the code {self.backbone}, which loading would "
                f"run; if you trust it, pass --trust={self.backbone}, "
                f"or in Python, trust=['{self.backbone}']"
            )

    def requeries(self, spaces: Spaces) -> bool:
        """Whether its first token changes from step to step, so that nothing can be cached."""
        return self.layout == "paper" and not spaces.is_bandit

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        is_tabled = spaces.observation_kind == "index" and task.has_labels
        if self.requeries(spaces) and (self.predicts or self.budget or not is_tabled):
            return "model.layout=paper needs a* in numbered states, and no budget"
        return None

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        return 16 * self.width * self.layers * steps


@options
class DreamNetwork(Network):
    context: ClassVar[Literal["trials"]] = "trials"
    kind: str = "dream"
    width: PositiveInt = 48

    def __str__(self) -> str:
        return "recurrent network (DREAM)"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        needs = "DREAM needs numbered tasks and an episode to explore in"
        return None if task.identities else f"{needs}; try distracting_bus or bus_map"


ENCODINGS: dict[str, type[Attention]] = {
    "tally": TallyNetwork,
    "graph": GraphNetwork,
    "transitions": TransitionNetwork,
}
KEYS = {
    key
    for cls in (TransitionNetwork, SequenceNetwork, DreamNetwork)
    for key in field_names(cls)
}
# A backbone reads the whole run in order, so these hold of it anyway.
INHERENT = {"encoding", "xi", "reads_rewards", "positions", "each_step"}


@options
class _Choice:
    kind: Literal["dpt", "dream"] | None = None
    encoding: Literal["tally", "graph", "transitions"] = "tally"
    # A backbone has as many layers as these together, if they are given.
    context_layers: NonNegativeInt = 0
    query_layers: NonNegativeInt = 0


def has_backbone(settings: Mapping[str, Any]) -> bool:
    return str(settings.get("backbone") or "dpt").lower() != "dpt"


def choose_network(given: Mapping[str, Any], usual: Mapping[str, Any]) -> Network:
    """Lay the user's `model` settings over the `usual` ones, which may be another network's."""
    for key in given.keys() - KEYS:
        raise InputError(f"unknown setting model.{key}; {suggest(key, KEYS, 'model.')}")
    given, merged = dict(given), {**usual, **given}
    choice = construct(
        _Choice, {k: merged[k] for k in merged.keys() & field_names(_Choice)}, "model"
    )
    cls: type[Network] = ENCODINGS[choice.encoding]
    if has_backbone(merged) and str(given.get("kind")).lower() != "dream":
        cls, given = SequenceNetwork, {k: v for k, v in given.items() if k not in INHERENT}
        if str(merged["backbone"]).lower().startswith(HUGGING_FACE):
            merged["backbone"] = merged["backbone"].lower()
        merged["arguments"] = typed(as_section(merged.get("arguments"), "model.arguments"))
        if stages := {
            k: given.pop(k) for k in given.keys() & {"context_layers", "query_layers"}
        }:
            counts = construct(_Choice, stages, "model")
            merged["layers"] = (
                given.get("layers") or counts.context_layers + counts.query_layers or 1
            )
    elif choice.kind == "dream":
        # The other settings describe the DPT that it is compared with.
        cls, given = DreamNetwork, {}
    elif cls is GraphNetwork and "query_layers" not in given:
        merged.pop("query_layers", None)
    own = set(field_names(cls)) - {"kind", "encoding"}
    for key in given.keys() - own - {"kind", "encoding", "backbone"}:
        if typed(given[key]):
            raise _foreign(key)
    return construct(cls, {key: merged[key] for key in merged.keys() & own}, "model")


def _foreign(key: str) -> InputError:
    is_staged = key in field_names(TransitionNetwork)
    needed = "model.encoding=transitions, and no backbone" if is_staged else "a model.backbone"
    return InputError(f"model.{key} needs {needed}")


def require_whole_heads(width: int, heads: int) -> None:
    if width % heads:
        raise InputError(f"width ({width}) must be a multiple of heads ({heads})")
