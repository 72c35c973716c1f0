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
from dpt.config.checking import as_section, construct, field_names

HUGGING_FACE = "hf:"


class Network(ABC):
    """A network's options. Those that it lacks are off."""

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
    context: ClassVar[Literal["tally", "transitions", "sequence"] | None] = None

    @abstractmethod
    def __str__(self) -> str:
        """Say what it is, since not every network is a transformer."""

    @abstractmethod
    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        """Say why it cannot be trained on this family, if it cannot."""

    def too_large(self, states: int, actions: int) -> str | None:
        """Say which of its limits these sizes exceed, if any."""
        return None

    def serves(self, made_for: Spaces, exchangeable: bool, spaces: Spaces) -> bool:
        """A tally of exchangeable actions takes any number of them."""
        is_any = exchangeable and self.context == "tally"
        return made_for == (replace(spaces, actions=made_for.actions) if is_any else spaces)

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        """Return roughly what it holds for each task, over a run of so many steps."""
        return 0

    @property
    def own_code(self) -> tuple[str, ...]:
        """The import paths of the user's code that building it runs."""
        return ()

    def require_trust(self, trust: Collection[str]) -> None:
        paths = list(self.own_code)
        if any(path not in trust for path in paths):
            raise InputError(
                f"this checkpoint needs the code {' and '.join(paths)}, which loading would "
                f"run; if you trust it, pass --trust={','.join(paths)}, or in Python, "
                f"trust={paths}"
            )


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
        plural = "s" if self.layers > 1 else ""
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

    @property
    def own_code(self) -> tuple[str, ...]:
        return (self.backbone,) if self.is_own else ()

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


ENCODINGS: dict[str, type[Attention]] = {
    "tally": TallyNetwork,
    "graph": GraphNetwork,
    "transitions": TransitionNetwork,
}
KEYS = {*field_names(TransitionNetwork), *field_names(SequenceNetwork)}
# A backbone reads the whole run in order, so these hold of it anyway.
INHERENT = {"encoding", "xi", "reads_rewards", "positions", "each_step"}


@options
class _Choice:
    encoding: Literal["tally", "graph", "transitions"] = "tally"
    # A backbone has as many layers as these together, if they are given.
    context_layers: NonNegativeInt = 0
    query_layers: NonNegativeInt = 0


def has_backbone(settings: Mapping[str, Any]) -> bool:
    return str(settings.get("backbone") or "dpt").lower() != "dpt"


def choose_network(given: Mapping[str, Any], usual: Mapping[str, Any]) -> Network:
    """Lay the user's `model` settings over the `usual` ones, which may be another network's."""
    given, merged = dict(given), {**usual, **given}
    choice = construct(
        _Choice, {k: merged[k] for k in merged.keys() & field_names(_Choice)}, "model"
    )
    cls: type[Network] = ENCODINGS[choice.encoding]
    if has_backbone(merged):
        cls = SequenceNetwork
        given = {k: v for k, v in given.items() if k not in INHERENT}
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
    elif cls is GraphNetwork and "query_layers" not in given:
        merged.pop("query_layers", None)
    own = set(field_names(cls)) - {"encoding"}
    for key in given.keys() - own - {"encoding", "backbone"}:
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
