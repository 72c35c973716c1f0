"""A sample of a family's tasks as its true prior, against posteriors that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from baselines.bandit.thompson import Thompson
from baselines.blind import Random
from baselines.errors import InputError
from baselines.planning import MDPs
from baselines.priors.sampled import keys_of
from baselines.sample_agent import SampleAgent
from baselines.tabular.informed import SharpenedPSRL, TruePriorGreedy
from baselines.tabular.psrl import TruePriorPSRL
from baselines.tally import Tally
from data_gen.gym.table import Dynamics, TableTasks
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit
from data_gen.tasks.base import Family
from data_gen.tasks.four_codes import FourCodes
from data_gen.tasks.river import River
from data_gen.tasks.tabular import TabularTasks
from dpt import commands
from dpt.config import training_sample
from dpt.config.loading import load_recipe
from dpt.config.training_sample import with_sample
from dpt.evaluation.collapse import shown
from dpt.evaluation.results import Entry, Results
from dpt.evaluation.scoring import Scores, TaskSet
from dpt.reporting.notes import notes
from tests.helpers import assert_mean, tiny

HERE = "tests.dpt.test_sampled_prior"


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(training_sample, "MOST_TASKS", 4000)
    monkeypatch.setattr(training_sample, "MOST_ENVIRONMENTS", 200)


def watched(family, episodes, count=20):
    """Return an agent that has watched random play, the tasks, and a tally of that play."""
    problem, rng = with_sample(family, episodes, 0), np.random.default_rng(1)
    agent, tasks = SampleAgent(problem, count, rng), family.sample(count, rng)
    tally = Tally.empty(count, problem.spaces.states, problem.spaces.actions)
    recorders = [lambda _, seen: agent.observe(seen), lambda _, seen: seen.add_to(tally)]
    rollout(tasks, Random().build(problem, count, rng), problem, rng, recorders)
    return agent, tasks, tally


def posteriors(agent):
    found = np.zeros((len(agent.drawn), len(agent.candidates.copies)))
    for task, row in enumerate(found):
        held, weights = agent.weights.posterior(task)
        row[held] = weights
    return found


def regret(family, episodes, baseline, tasks):
    task_set = TaskSet(family, with_sample(family, episodes, 0), 0, "test", tasks)
    return task_set.score(baseline.build).regret


@pytest.mark.parametrize("sharpness", [1, 3])
def test_weights_and_draws_are_those_of_the_enumerated_posterior(sharpness):
    agent, tasks, tally = watched(FourCodes(), 5)
    exact, known = FourCodes().prior(), agent.candidates
    listed = keys_of(TabularTasks(exact.candidates, 4, "bernoulli").tables())
    order = [known.keys.tolist().index(key) for key in listed]
    np.testing.assert_allclose(known.copies[order] / 4000, exact.weights, atol=0.03)
    exact = replace(exact, weights=known.copies[order])
    np.testing.assert_allclose(posteriors(agent)[:, order], exact.posterior(tally), atol=1e-5)
    drawn = agent.weights.draw(np.ones(20, bool), 1000, sharpness, agent.rng)
    shares = (drawn[..., None] == order).mean(axis=1)
    np.testing.assert_allclose(shares, exact.posterior(tally.scaled(sharpness)), atol=0.002)
    # Copies of the right task are no collapse.
    sizes, is_sampled = agent.support(tasks.tables())
    assert is_sampled.all() and sizes.min() >= known.copies.min()


def test_thinned_weights_give_the_beta_posteriors_mean():
    family = BernoulliBandit(arms=2)
    agent, _, tally = watched(family, 30, count=100)
    assert agent.weights.live.mean() < 2000
    means = posteriors(agent) @ agent.candidates.means[0, :, 0].T
    np.testing.assert_allclose(means, family.problem().prior.mean(tally)[:, 0], atol=0.025)


class Pair(Family):
    """Two equally likely tasks, which `make` builds from their numbers."""

    def __init__(self, problem, make):
        self.usual, self.make = problem, make

    def problem(self, episodes=None):
        return replace(self.usual, prior=None)

    def sample(self, count, rng):
        return self.make(np.arange(count) % 2)


def test_gaussian_rewards_are_weighed_with_each_tasks_own_noise():
    means, noises = np.array([1e6, 1e6 + 0.3]), np.array([0.5, 1.0])

    class Noisy(TabularTasks):
        def tables(self):
            which = (self.mdps.rewards > 1e6).astype(int)
            return super().tables()._replace(variances=noises[which] ** 2)

    def make(which):
        rewards = np.tile(means[which, None, None], 2)
        return Noisy(MDPs(np.ones((len(which), 1, 2, 1)), rewards), 1, 0.7)

    problem = replace(GaussianBandit(arms=2).problem(1), min_reward=1e6, max_reward=1e6 + 2)
    agent, _, tally = watched(Pair(problem, make), 1)
    exact = softmax(norm.logpdf(tally.reward_sums.sum(axis=-1), means, noises), axis=-1)
    np.testing.assert_allclose(posteriors(agent), exact, atol=1e-5)


@pytest.mark.parametrize("binary", [True, False])
def test_a_reward_that_the_next_state_decides_is_no_further_evidence(binary):
    def make(which):
        """From state 0, one task reaches the goal, state 1, more often than the other."""
        shape = (2, 2, 1, 2)
        chance = np.broadcast_to(np.array([[0.8, 0.2], [0.4, 0.6]])[:, None, None], shape)
        successor = np.broadcast_to(np.array([[0, 1], [1, 1]])[:, None], shape)
        reward = np.broadcast_to(np.array([[0.0, 1], [0, 0]])[:, None], shape)
        terminal = np.array([[False, True]] * 2)
        return TableTasks(
            Dynamics(chance, successor, reward, terminal, 1.0 * ~terminal), which, 3
        )

    usual = River(states=2, horizon=3).problem(2)
    spaces = replace(usual.spaces, actions=1)
    problem = replace(usual, spaces=spaces, binary_rewards=binary, ends_early=True)
    agent, _, tally = watched(Pair(problem, make), 2)
    exact = softmax(tally.next_counts[:, 0, 0] @ np.log([[0.8, 0.4], [0.2, 0.6]]), axis=-1)
    np.testing.assert_allclose(posteriors(agent), exact, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "episodes", "exact"),
    [
        (BernoulliBandit(arms=3), 30, Thompson()),
        (GaussianBandit(arms=3), 30, Thompson()),
        (FourCodes(), 8, TruePriorPSRL()),
        (FourCodes(), 8, TruePriorPSRL(redraw="step")),
        (FourCodes(), 8, SharpenedPSRL()),
        (FourCodes(), 8, TruePriorGreedy(each_step=True)),
        (River(states=3, horizon=5), 5, TruePriorPSRL()),
        (River(states=3, horizon=None), 30, TruePriorPSRL()),
    ],
)
def test_regret_is_that_of_the_written_prior(family, episodes, exact):
    sampled = replace(exact, prior="sample")
    ours, theirs = (regret(family, episodes, each, 1000) for each in (sampled, exact))
    assert_mean(ours - theirs, 0)
    built = [each.build(with_sample(family, 1, 0), 1, None) for each in (sampled, exact)]
    assert built[0].updates == built[1].updates


def slopes(count, rng, low=0.0):
    return rng.uniform(low, 1, (count, 1)) * np.array([0.2, 0.6, 1]) + [0.6, 0.3, 0]


def ten_slopes(count, rng):
    return rng.integers(10, size=(count, 1)) / 10 * np.array([0.2, 0.6, 1]) + [0.6, 0.3, 0]


def machines(count, rng):
    return np.full((count, 2, 2, 2), 0.5), rng.random((count, 2, 2))


def gambles(count, rng):
    """A step from state 0 ends in state 1 or 2, and pays 5 for the second."""
    chance, moves = rng.uniform(0.1, 0.9, (count, 2)), np.zeros((count, 3, 2, 3))
    moves[:, 0, :, 1], moves[:, 0, :, 2] = 1 - chance, chance
    moves[:, 1, :, 1] = moves[:, 2, :, 2] = 1
    paid = np.zeros_like(moves)
    paid[:, 0, :, 2] = 5
    return {"transitions": moves, "rewards": paid, "terminal": np.array([False, True, True])}


def test_an_own_reward_by_next_state_is_no_further_evidence():
    family = tiny(f"{HERE}:gambles", {"task.noise": 0, "task.horizon": 2}).task
    agent, _, tally = watched(family, 2)
    moves = np.exp(agent.candidates.outcomes[0, :, 1:, 0], dtype=float)
    logs = np.log(moves / moves.sum(axis=1, keepdims=True))
    exact = softmax(np.einsum("tan,anc->tc", tally.next_counts[:, 0, :, 1:], logs), axis=-1)
    assert np.abs(posteriors(agent) - exact).sum(axis=-1).max() < 0.1


@pytest.mark.usefixtures("without_figures")
def test_the_table_has_the_sample_and_its_effective_size(tmp_path):
    settings = {"eval.agents": ["thompson_true_prior", "greedy_true_prior", "thompson"]}
    summary = commands.evaluate(tiny(f"{HERE}:slopes", settings), tmp_path)
    ours, generic = summary["agents"]["thompson_true_prior"], summary["agents"]["thompson"]
    assert (ours["prior"], generic["prior"]) == ("true: a sample of 4,000 tasks", "Beta(1, 1)")
    assert 1000 < (size := ours["sample"]["effective_size"]) < 4000
    assert f"thompson_true_prior {size:,.0f}" in notes(summary)[-1]
    assert "left_out" not in summary and "sample" not in generic


@pytest.mark.parametrize(
    ("settings", "ruled_out"),
    [({"task.noise": 0}, 1), ({"task.noise": 0.01}, 0)],
    ids=["no task fits", "many copies of a similar task fit"],
)
def test_a_row_is_left_out_where_held_out_tasks_collapse_it(settings, ruled_out, tmp_path):
    recipe = tiny(f"{HERE}:ten_slopes", settings | {"eval.agents": "thompson_true_prior"})
    summary = commands.evaluate(recipe, tmp_path)
    found = summary["left_out"]["thompson_true_prior"]
    assert not summary["agents"] and (found["collapsed"], found["ruled_out"]) == (1, ruled_out)
    assert "is left out, because its sample" in (tmp_path / "table.md").read_text()
    assert commands.report([tmp_path], tmp_path) == summary


@pytest.mark.usefixtures("without_figures")
def test_under_a_shift_the_sample_is_the_assumed_familys(tmp_path):
    task = {"noise": 0.001, "arguments": {"low": 0.9}}
    shift = [{"eval.episodes": 3}, {"task.arguments": {"low": -5}}]
    settings = {"task": task, "shift": shift, "eval.agents": "thompson_true_prior,random"}
    longer, wider = commands.shift(tiny(f"{HERE}:slopes", settings), tmp_path)["cases"].values()
    assert longer["agents"]["thompson_true_prior"]["prior"].startswith("true: a sample")
    assert list(wider["agents"]) == ["random"]
    assert wider["left_out"]["thompson_true_prior"]["ruled_out"] > 0.5


def test_all_has_the_sample_where_no_prior_is_written():
    def informed(family):
        agents = load_recipe(family, {"eval.agents": "all"}).eval.agents
        return {n for n in agents if "true_prior" in n or "sharpened_psrl" in n}

    assert informed("bernoulli_bandit") == informed("gym:FrozenLake-v1") == set()
    assert informed(f"{HERE}:slopes") == {
        "thompson_true_prior",
        "sharpened_thompson_true_prior",
        "greedy_true_prior",
    }
    assert informed(f"{HERE}:machines") == informed("river")


def test_what_a_sample_cannot_stand_for_is_refused(monkeypatch):
    rng, problem = np.random.default_rng(0), with_sample(BernoulliBandit(), 5, 0)
    with pytest.raises(InputError, match="these drift"):
        SampleAgent(replace(problem, drifts=True), 1, rng)
    with pytest.raises(InputError, match="too large to hold a sample"):
        SampleAgent(with_sample(River(states=400), 1, 0), 1, rng)
    with pytest.raises(InputError, match="give the answer away"):
        load_recipe("gym:FrozenLake-v1", {"eval.agents": "psrl_true_prior"})
    monkeypatch.setattr(TabularTasks, "tables", lambda _: None)
    with pytest.raises(InputError, match="listed as tables"):
        SampleAgent(problem, 1, rng)


@pytest.mark.parametrize(
    ("regrets", "expected"),
    [
        ((1, 2, 3, 4), ["sample_each_step", "sample", "each_step", "generic"]),
        ((2, 3, 1, 4), ["sample", "each_step", "generic"]),
        ((3, 4, 1, 2), ["each_step", "generic"]),
    ],
)
def test_a_collapsed_row_stays_where_it_is_the_strongest_rival(regrets, expected):
    entries = []
    names = ["sample_each_step", "sample", "each_step", "generic"]
    for name, regret in zip(names, regrets, strict=True):
        details = {"updates": "every step" if "each_step" in name else "every episode"}
        if "sample" in name:
            details["sample"] = {"collapsed": 1.0}
        scores = Scores._make(np.full((2, 1), regret) for _ in Scores._fields)
        entries.append(Entry(name, 0, {}, details, scores))
    assert list(shown(Results({}, entries))) == expected
