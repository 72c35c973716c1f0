"""The user's plain dataclass as a `Method`. Reading its records imports none of their code."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem
from data_gen.io.own_code import blaming
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.methods.own.settings import OwnNetwork
from dpt.methods.protocol import Method, Plan, Training

if TYPE_CHECKING:
    from dpt.training.trainer import Setup


class OwnMethod(Method):
    """It was trained by a method that is not part of this library."""

    network: OwnNetwork

    model_classes = ("dpt.methods.own.model:OwnModel",)
    # How it explores is not known, so advice allows it the most.
    tries_unlikely_actions = True

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.network.path

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.network.path

    @property
    def needs_dataset(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.network.instance(), "needs_dataset", False))

    @classmethod
    def setting_names(cls) -> set[str]:
        """It has none besides the fields of the user's class."""
        return set()

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Self:
        return cls(OwnNetwork.read(given["kind"], given))

    @classmethod
    def restore(cls, settings: Mapping[str, Any]) -> Self:
        options = {key: value for key, value in settings.items() if key != "kind"}
        return cls(OwnNetwork(settings["kind"], options))

    def settings(self) -> Settings:
        return {"kind": self.kind} | self.network.options

    def misfit(self, recipe: Recipe) -> str | None:
        return self._misfit(self._problem(recipe))

    def plan(self, recipe: Recipe) -> Plan:
        settings = recipe.settings("model", "train")
        if self.needs_dataset:
            return Plan(recipe.train, settings | recipe.settings("data"))
        # `Policy` reads how long the training runs were.
        length = recipe.eval.episodes or recipe.eval.steps
        return Plan(recipe.train, settings | {"data": {"episodes": length, "labels": None}})

    def setup(self, training: Training) -> "Setup":
        from dpt.methods.own.training import own_setup

        return own_setup(self.network, training, self._problem(training.recipe))

    def rehearse(self, training: Training) -> dict[str, str]:
        from dpt.methods.own.training import rehearse

        setup = self.setup(training)
        return rehearse(self.network, setup, self.agent(setup.model), training)

    def agent(self, model: Any, **options: Any) -> AgentFactory:
        with blaming(self.kind):
            build = self.network.instance().agent(model.network)
        return partial(self._build_agent, build, model.network)

    def _build_agent(self, build: Any, network: Any, problem: Problem, *more: Any) -> Any:
        from dpt.methods.own.agent import checked_agent

        if cause := self._misfit(problem):
            raise InputError(f"{self.kind} does not fit this task: {cause}")
        return checked_agent(self.kind, build, network, problem, *more)

    def _misfit(self, problem: Problem) -> str | None:
        method = self.network.instance()
        if not hasattr(method, "misfit"):
            return None
        with blaming(self.kind):
            cause = method.misfit(problem)
        return str(cause) if cause else None

    def _problem(self, recipe: Recipe) -> Problem:
        """The problem that it trains on."""
        return recipe.data_problem if self.needs_dataset else recipe.eval_problem
