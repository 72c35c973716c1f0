"""Whether a model's answer shows that the history is unlike those of its training."""

import numpy as np

from baselines.priors.base import BanditPrior
from baselines.protocol import Situation
from dpt.model.folder import CheckpointRecord
from dpt.policy.player import Player
from dpt.policy.posterior import ArmPosterior, LinearPosterior, Posterior

# How far a model that aims at the posterior may be from it, in total variation. An MDP's
# posterior is known only from draws, and its nearly tied actions matter little.
BANDIT_TOLERANCE = 0.05
MDP_TOLERANCE = 0.2
# Any other model may favour an arm so many times more than the evidence does: for the prior
# that it has learned, or because it commits to one arm, or because it tries unlikely ones.
PRIOR_ODDS = 3
COMMITTED_ODDS = 10
EXPLORING_ODDS = 1000


def disagreement(model: Player, posterior: Posterior, situation: Situation) -> str | None:
    """Say how the model strays from the posterior, if it strays further than it may."""
    if not model.states_policy:
        return None
    if _imitates_posterior(posterior.assumed.record) and posterior.is_exact:
        return _distance(model, posterior, situation)
    return _unsupported_arm(model, posterior, situation)


def _imitates_posterior(record: CheckpointRecord) -> bool:
    """Fine-tuning teaches a model to explore less than the posterior would."""
    if not record.method.imitates_posterior or "finetune" in record.recipe:
        return False
    labels = record.settings.predicts or record.recipe["data"]["labels"]
    return labels in ("optimal", "posterior")


def _distance(model: Player, posterior: Posterior, situation: Situation) -> str | None:
    """Test the total variation, ½·Σₐ |π(a) − P(a* = a | history)|."""
    distance = (
        abs(model.probabilities(situation) - posterior.probabilities(situation)).sum() / 2
    )
    if distance <= (BANDIT_TOLERANCE if posterior.assumed.has_pulls else MDP_TOLERANCE):
        return None
    return f"the model misses the posterior by {distance:.2f} after this history"


def _unsupported_arm(model: Player, posterior: Posterior, situation: Situation) -> str | None:
    """Test the excess probability, Σₐ max(π(a) − odds·P(a* = a | history), 0)."""
    record = posterior.assumed.record
    explores = record.method.tries_unlikely_actions
    if isinstance(posterior, LinearPosterior):
        policy = model.probabilities(situation)
        arms = np.arange(len(policy))
        evidence = posterior.probabilities(situation)
    elif isinstance(posterior, ArmPosterior) and (
        posterior.is_exact or isinstance(posterior.prior, BanditPrior)
    ):
        policy = model.probabilities(situation)
        # A generic prior is no judge of an arm that has hardly been tried.
        is_judged = posterior.well_tried()
        if posterior.is_exact and not explores:
            is_judged |= policy > BANDIT_TOLERANCE
        if len(arms := np.flatnonzero(is_judged)) < 2:
            return None
        evidence = posterior.best_among(arms)
    else:
        return None

    odds = EXPLORING_ODDS if explores else COMMITTED_ODDS
    if _imitates_posterior(record):
        odds = PRIOR_ODDS
    excess = (policy[arms] - odds * evidence).clip(0)
    if excess.sum() <= BANDIT_TOLERANCE:
        return None
    name = posterior.assumed.offered_names[arms[excess.argmax()]]
    return f"the model favours arm {name} against the evidence"
