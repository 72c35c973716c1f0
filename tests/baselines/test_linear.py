import numpy as np
import pytest

from baselines.bandit.thompson import Thompson
from baselines.linear.agents import LinTS, LinUCB
from baselines.priors.rewards import GaussianRewards
from data_gen.rollout import rollout
from data_gen.tasks.bandits import NormalBandit
from data_gen.tasks.contextual import ContextualBandit
from data_gen.tasks.linear_bandit import LinearBandit
from tests.helpers import assert_mean, bandit_tally, score


def observe(family, baseline, tasks, pulls):
    rng, problem, seen = np.random.default_rng(0), family.problem(pulls), []
    sampled, agent = family.sample(tasks, rng), baseline.build(problem, tasks, rng)
    rollout(sampled, agent, problem, rng, [lambda _, transition: seen.append(transition)])
    return sampled, agent.regression, seen


@pytest.mark.parametrize("form", ["shared", "disjoint", "hybrid"])
def test_every_form_is_the_joint_ridge_regression(form):
    family = ContextualBandit(parameters="hybrid", arms=3, dimension=2)
    _, regression, seen = observe(family, LinUCB(form=form, ridge=0.7), 1, 60)

    def features(situation):
        z, own = situation.action_features[0], np.kron(np.eye(3), situation.observation[0])
        return {"shared": z, "disjoint": own, "hybrid": np.hstack([z, own])}[form]

    design = np.array([features(t.situation)[t.action[0]] for t in seen])
    gram = design.T @ design + 0.7 * np.eye(design.shape[1])
    theta = np.linalg.solve(gram, design.T @ [t.reward[0] for t in seen])
    phi, (means, whitened) = features(seen[0].situation), regression.predict(seen[0].situation)
    assert means.ravel() == pytest.approx(phi @ theta)
    assert (whitened**2).sum(axis=-1).ravel() == pytest.approx(
        np.diag(phi @ np.linalg.solve(gram, phi.T))
    )
    assert regression.log_volume.sum() == pytest.approx(np.linalg.slogdet(gram / 0.7)[1])


def test_with_one_hot_arms_lints_has_the_posterior_of_gaussian_thompson():
    _, regression, seen = observe(
        NormalBandit(arms=3, noise=0.5), LinTS(scale=0.5, ridge=0.25), 1, 20
    )
    arms, rewards = [t.action[0] for t in seen], [t.reward[0] for t in seen]
    tally = bandit_tally(np.bincount(arms, minlength=3), np.bincount(arms, rewards, 3))
    mean, variance = GaussianRewards(0.0, 1.0, 0.5).posterior(tally)
    assert regression.theta.ravel() == pytest.approx(mean.ravel())
    assert (0.5 * regression.root.ravel()) ** 2 == pytest.approx(variance.ravel())


@pytest.mark.parametrize("parameters", ["shared", "disjoint", "hybrid"])
def test_lints_is_calibrated_on_its_family(parameters):
    tasks, regression, seen = observe(
        ContextualBandit(parameters=parameters, arms=3), LinTS(), 4000, 8
    )
    means, whitened = regression.predict(seen[-1].situation)
    spread = 0.3 * np.linalg.norm(whitened, axis=-1).reshape(4000, 3)
    assert_mean(((tasks.means - means.reshape(4000, 3)) / spread) ** 2, 1, errors=4)


def test_lints_and_true_prior_thompson_are_one_policy():
    lints, thompson = (score(LinearBandit(), a, 3000, 50).regret for a in (LinTS(), Thompson()))
    assert_mean(lints - thompson, 0)


def test_linear_bandit_has_the_papers_features():
    ends = LinearBandit().features()[[0, -1]]
    np.testing.assert_allclose(ends, [[0.333, -0.842], [0.934, -1.094]], atol=5e-4)
