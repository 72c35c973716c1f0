"""Who answers: the model within its training, the posterior outside it, or nobody."""

from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool

from baselines.errors import InputError
from baselines.protocol import Situation, Transition
from data_gen.history import History, run_length
from dpt.networks.scales import extended
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.posterior import ArmPosterior, Chances, VectorPosterior, posterior_of
from dpt.policy.training_range import training_range

# How far a model that aims at the posterior may be from it, in total variation. An MDP's
# posterior is known only from draws, and its nearly tied actions matter little.
BANDIT_TOLERANCE = 0.05
MDP_TOLERANCE = 0.2
# Any other model may favour an arm so many times more than the evidence does: for the prior
# that it has learned, or, if fine-tuned, because it commits to one arm.
PRIOR_ODDS = 3
COMMITTED_ODDS = 10
# An explorer does both, and tries an unlikely arm when there is time to gain from it.
EXPLORING_ODDS = 1000


class Adviser:
    """The one rule of `dpt act` and `Policy`. Its actions are those on offer."""

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        self.assumed = assumed
        self.rng = rng
        self.settings = assumed.record.settings
        self.posterior = posterior_of(assumed, rng)
        self.range = training_range(assumed)
        self.steps = 0
        # The latest comparison of the model with the posterior: where, when and the finding.
        self._compared: tuple[Situation | None, int, str | None] = None, 0, None
        self._require_an_answer()

    @cached_property
    def model(self) -> Any:
        record = self.assumed.record
        problem = self.assumed.problem
        from dpt.model.checkpoint import load_agent

        build = load_agent(record.folder, trust=self.assumed.trust)
        return build(problem, 1, self.rng)

    @property
    def planned_steps(self) -> int:
        steps = self.assumed.problem.steps
        return extended(steps, self.steps) if self.settings.plans else steps

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        """Start from a whole log, as if its episodes were over."""
        self.posterior.recall(history, terminated)
        self.steps = run_length(terminated, self.assumed.problem.spaces)
        if not self.limit():
            self.model.recall(history, terminated)

    def observe(self, transition: Transition) -> None:
        # No history comes back within a limit, so the model need not read on.
        if not self.limit():
            situation = transition.situation
            starts = situation.step == 0 and self.assumed.problem.spaces.period > 1
            if (
                starts
                and self._compared[0] is not situation
                and not self.posterior.contradiction()
            ):
                self._disagreement(situation)
            self.model.observe(transition)
        self.posterior.observe(transition)
        self.steps += 1

    def pull(self, situation: Situation, action: int, reward: float) -> None:
        """Observe a bandit with vectors, whose pulls lead nowhere."""
        outcome = np.array([action]), np.array([reward], float), 0 * situation.observation
        self.observe(Transition(situation, *outcome, np.ones(1, bool), np.zeros(1, bool)))

    def probabilities(self, situation: Situation) -> Chances:
        if self.objection(situation):
            return self.posterior.probabilities(situation)
        return self.model.action_probabilities(situation)[0]

    def act(self, situation: Situation) -> int:
        if self.objection(situation):
            return self.posterior.act(situation)
        return int(self.model.act(situation)[0])

    def objection(self, situation: Situation) -> str | None:
        """Say why the posterior answers and not the model. Raise if neither can."""
        if cause := self.posterior.contradiction():
            raise InputError(
                f"this history is outside the prior of {self.assumed.family}: {cause}"
            )
        self._require_an_answer()
        return self.limit() or self._noise() or self._disagreement(situation)

    def _require_an_answer(self) -> None:
        if not self.posterior.can_advise and (limit := self.limit()):
            raise InputError(
                f"{limit}, and {self.assumed.family} has no exact posterior to answer instead; "
                "train a model for this"
            )

    def limit(self) -> str | None:
        """Say how the history is outside the model's training, if it is."""
        problem = self.assumed.problem
        (objection, longest) = self.range
        if objection:
            return objection
        period = problem.spaces.period
        has_pulls = problem.spaces.is_bandit or self.assumed.vectors.shown
        unit = "pulls" if has_pulls else "episodes" if period > 1 else "steps"
        if self.settings.budget and self.steps >= self.planned_steps:
            return f"the model's planned run of {problem.steps // period:,} {unit} is over"
        # A model that drops repeats cannot tell how many there were.
        counts = self.posterior.tally.counts
        read = np.count_nonzero(counts) if self.settings.distinct else self.steps
        if read // period > longest:
            return f"the history is longer than the model's training runs of {longest:,} {unit}"
        return None

    def _noise(self) -> str | None:
        arms = self.posterior
        if not isinstance(arms, ArmPosterior) or (noise := arms.other_noise) is None:
            return None
        trained = self.assumed.task["noise"]
        return (
            f"the model was trained with noise = {trained:g}, and the history's is {noise:.3g}"
        )

    def _disagreement(self, situation: Situation) -> str | None:
        """Both commit to a hypothesis, so one finding holds for a whole episode.

        Without resets, it holds until the history has doubled.
        """
        where, when, finding = self._compared
        waits = not self.assumed.problem.spaces.horizon and when < self.steps < 2 * when
        if where is not situation and situation.step == 0 and not waits:
            finding = self._compare(situation)
            self._compared = situation, self.steps, finding
        return finding

    def _compare(self, situation: Situation) -> str | None:
        posterior = self.posterior
        recipe = self.assumed.record.recipe
        # Fine-tuning teaches a model to explore less than the posterior would.
        explores = self.settings.plans
        imitates = not ("finetune" in recipe or self.settings.predicts or explores)
        imitates = imitates and recipe["data"]["labels"] in ("optimal", "posterior")
        if imitates and posterior.is_true:
            chances = self.model.action_probabilities(situation)[0]
            distance = abs(chances - posterior.probabilities(situation)).sum() / 2
            is_bandit = self.assumed.problem.spaces.is_bandit or self.assumed.vectors.shown
            if distance > (BANDIT_TOLERANCE if is_bandit else MDP_TOLERANCE):
                return f"the model misses the posterior by {distance:.2f} after this history"
            return None
        if isinstance(posterior, VectorPosterior) and posterior.can_advise:
            chances = self.model.action_probabilities(situation)[0]
            arms = np.arange(len(chances))
            evidence = posterior.probabilities(situation)
        elif isinstance(posterior, ArmPosterior):
            chances = self.model.action_probabilities(situation)[0]
            # A generic prior is no judge of an arm that has hardly been tried.
            favoured = (posterior.is_true and not explores) & (chances > BANDIT_TOLERANCE)
            if len(arms := np.flatnonzero(posterior.well_tried() | favoured)) < 2:
                return None
            evidence = posterior.best_among(arms)
        else:
            return None
        odds = PRIOR_ODDS if imitates else EXPLORING_ODDS if explores else COMMITTED_ODDS
        if (excess := (chances[arms] - odds * evidence).clip(0)).sum() <= BANDIT_TOLERANCE:
            return None
        name = self.assumed.names[arms[excess.argmax()]]
        return f"the model favours arm {name} against the evidence"
