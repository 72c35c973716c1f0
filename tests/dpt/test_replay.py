"""Replaying logs with contexts and propensities, against values that are known."""

import json

import numpy as np
import pandas as pd
import pytest

from baselines.bandit.thompson import Thompson
from baselines.blind import Random
from baselines.choice import categorical
from baselines.errors import InputError
from baselines.linear.agents import LinUCB
from baselines.tabular.psrl import PSRL
from data_gen.rollout import rollout
from data_gen.tasks.bandits import bandits
from data_gen.tasks.contextual import ContextualTasks
from dpt import commands
from dpt.cli import main
from dpt.evaluation.bandit_log import read_bandit_log
from dpt.evaluation.replay import ReplayTaskSet
from dpt.evaluation.scoring import Scorer
from dpt.evaluation.thinning import cut_into_runs
from tests.helpers import assert_mean, stderr, tiny

# By context and arm. The log favours whatever pays, so its own means flatter every arm.
MEANS = np.array([[0.9, 0.2, 0.4], [0.1, 0.6, 0.3]])
LOGGING = np.array([[0.7, 0.1, 0.2], [0.1, 0.75, 0.15]])
SHARES = np.array([0.6, 0.4])
PULLS = 20
NUMBERED = "tests.dpt.test_replay:visitors"


def visitors(count, rng):
    return {"means": rng.random((count, 2, 3)), "context_probabilities": SHARES}


def one_task(count, rng):
    return {"means": np.tile(MEANS, (count, 1, 1)), "context_probabilities": SHARES}


def logged(rows, seed=0, logging=LOGGING, means=MEANS, shares=SHARES):
    rng = np.random.default_rng(seed)
    context = rng.choice(len(shares), rows, p=shares)
    arm = categorical(logging[context], rng)
    reward, chance = rng.binomial(1, means[context, arm]), logging[context, arm]
    return pd.DataFrame(
        {"context": context, "arm": arm, "reward": reward, "propensity": chance}
    )


def recipe_of(family="bernoulli_bandit", **settings):
    arms = {} if ":" in family else {"task.arms": 3}
    settings = {key.replace("_", "."): value for key, value in settings.items()}
    return tiny(family, arms | {"eval.episodes": PULLS} | settings)


def task_set(frame, recipe, learners=("learner",), columns=None):
    log, problem = read_bandit_log(frame, recipe, None, columns), recipe.eval_problem
    runs = cut_into_runs(log, problem, 0, list(learners))
    count = len(runs.edges) - 1
    return ReplayTaskSet(
        recipe.task, problem, 0, "test", count, log=log.pulls, runs=runs, fingerprint=""
    )


def online(tasks, build, problem):
    rng, scorer = np.random.default_rng(1), Scorer(tasks, problem, ())
    rollout(tasks, build(problem, len(tasks), rng), problem, rng, [scorer.record])
    return scorer.returns


class Contrary:
    """A fixed policy that takes the arm which the log favours least in each context."""

    prior, updates = "none", "never"

    def __init__(self, problem, tasks, rng):
        pass

    def act(self, situation):
        return 1 - situation.observation


def test_a_learner_that_is_blind_to_the_context_is_not_confounded_by_it():
    recipe, build = recipe_of(), Thompson().build
    found = task_set(logged(60_000), recipe).score(build).returns
    true = online(
        bandits(np.tile(SHARES @ MEANS, (4000, 1)), "bernoulli"), build, recipe.eval_problem
    )
    assert_mean(found, true.mean(), stderr(true))
    # The log's own means would have promised far more.
    assert logged(9000).groupby("arm").reward.mean().max() * PULLS > true.mean() + 5


def test_a_learner_of_numbered_contexts_earns_what_it_would_online():
    recipe, build = recipe_of(NUMBERED), PSRL().build
    found = task_set(logged(120_000), recipe).score(build).returns
    tasks = recipe_of("tests.dpt.test_replay:one_task").task.sample(
        4000, np.random.default_rng(0)
    )
    true = online(tasks, build, recipe.eval_problem)
    assert_mean(found, true.mean(), stderr(true))
    assert found.mean() > PULLS * (SHARES @ MEANS).mean() + 4 * stderr(found)


class Linear(ContextualTasks):
    """One task, whose means are linear in both a context and the arms' features."""

    def reset(self, rng):
        self.context = rng.normal(0, 0.7, (len(self), 2))
        self.features = rng.normal(0, 0.7, (len(self), 3, 2))
        self.means = self.context @ [[1, -1, 0], [0, 0.5, -1]] + self.features @ [0.5, -0.5]


def test_a_learner_of_vectors_earns_what_it_would_online():
    rng, rows = np.random.default_rng(0), Linear(60_000, 0.3)
    rows.reset(rng)
    chances = 0.15 + 0.55 * np.eye(3)[rows.means.argmax(axis=1)]
    arm = categorical(chances, rng)
    frame = pd.DataFrame(
        {"arm": arm, "reward": rows.step(arm, rng)[1], "pscore": chances[rows.rows, arm]}
        | dict(zip(["age", "spend"], rows.context.T, strict=True))
        # In any order, since their numbers say which is which.
        | {f"z_{a}_{i}": rows.features[:, a, i] for i in (1, 0) for a in range(3)}
    )
    recipe = recipe_of("contextual_bandit", task_parameters="hybrid", task_dimension=2)
    replayed = task_set(frame, recipe, columns={"context": "age,spend", "features": "z_*"})
    found = replayed.score(LinUCB().build).returns
    true = online(Linear(3000, 0.3), LinUCB().build, recipe.eval_problem)
    assert_mean(found, true.mean(), stderr(true))
    assert found.mean() > 10 * stderr(found)


def test_intervals_cover_the_values_of_fixed_policies_and_of_a_learner():
    recipe, builds, covered = recipe_of(eval_episodes=5), [Random().build, Thompson().build], []
    tasks = bandits(np.tile(SHARES @ MEANS, (20_000, 1)), "bernoulli")
    truths = [5 * (SHARES @ MEANS).mean(), online(tasks, builds[1], recipe.eval_problem).mean()]
    for seed in range(40):
        replayed = task_set(logged(4000, seed), recipe)
        found = [replayed.score(build).returns for build in builds]
        covered.append(
            [abs(f.mean() - t) < 2 * stderr(f) for f, t in zip(found, truths, strict=True)]
        )
    assert (np.mean(covered, axis=0) >= 0.85).all()


def test_a_fixed_policy_is_weighed_on_every_row():
    frame = logged(20_000)
    found = task_set(frame, recipe_of(NUMBERED), learners=()).weigh(Contrary)
    weights = (frame.arm == 1 - frame.context) / frame.propensity
    assert found.returns.mean() == pytest.approx(
        PULLS * np.average(frame.reward, weights=weights)
    )
    assert found.effective_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert_mean(found.returns, PULLS * SHARES @ [0.2, 0.1])
    assert found.least_stderr == 0


def test_a_few_tiny_propensities_widen_the_error_and_say_so(tmp_path):
    logging = np.vstack([LOGGING, [0.998, 0.001, 0.001]])
    means, shares = np.vstack([MEANS, [0, 1, 1]]), np.array([0.58, 0.4, 0.02])
    frame = logged(30_000, 1, logging, means, shares)
    recipe = recipe_of(eval_agents="thompson")
    summary = commands.replay(recipe, frame, tmp_path)
    assert "though some were" in summary["replay"] and "ranks nothing" in summary["replay"]
    tasks = bandits(np.tile(shares @ means, (4000, 1)), "bernoulli")
    true, found = (
        online(tasks, Thompson().build, recipe.eval_problem),
        summary["agents"]["thompson"],
    )
    assert abs(found["return"]["mean"] - true.mean()) < 2 * found["return"]["stderr"] < 4


def test_a_log_too_skewed_for_learners_scores_only_fixed_policies(tmp_path, capsys):
    frame = logged(3000, logging=np.array([[0.994, 0.003, 0.003]] * 2))
    with pytest.raises(InputError, match=r"cannot score a learner.*as low as 0.003"):
        commands.replay(recipe_of(eval_agents="thompson"), frame, tmp_path / "no")
    names = {"arm": "item_id", "reward": "click", "propensity": "p", "context": "user"}
    frame.assign(context=frame.context.map("u{}".format)).rename(columns=names).to_csv(
        tmp_path / "log.csv"
    )
    flags = [f"--task.columns.{key}={name}" for key, name in names.items()]
    flags += ["--task.arms=3", "--eval.agents=thompson,random", f"--out={tmp_path / 'out'}"]
    main(["replay", "bernoulli_bandit", str(tmp_path / "log.csv"), *flags, "--workers=1"])
    summary, weights = (
        json.loads((tmp_path / "out/summary.json").read_text()),
        1 / frame.propensity,
    )
    assert list(summary["agents"]) == ["random"]
    size = weights.sum() ** 2 / (weights**2).sum()
    assert summary["effective_sample_size"] == pytest.approx(size)
    printed = capsys.readouterr().out
    assert "Learners are left out (thompson)" in printed and f"size is {size:.0f}" in printed
    found, true = (
        summary["agents"]["random"]["return"],
        summary["steps"] * (SHARES @ MEANS).mean(),
    )
    assert abs(found["mean"] - true) < 3 * found["stderr"]


def test_text_contexts_are_numbered_or_made_one_hot_in_order():
    frame = logged(500).assign(context=lambda f: np.array(["web", "app"])[f.context])
    numbered = read_bandit_log(frame, recipe_of(NUMBERED), None, None)
    assert (numbered.pulls.contexts == (frame.context == "web")).all()
    assert "are app, web" in numbered.remark
    recipe = recipe_of("contextual_bandit", task_parameters="disjoint", task_dimension=2)
    one_hot = read_bandit_log(frame, recipe, None, None).pulls.contexts
    assert (one_hot == np.eye(2)[numbered.pulls.contexts]).all()


EVEN_OVERALL = {"logging": np.array([[1, 2, 3], [3, 2, 1]]) / 6, "shares": [0.5, 0.5]}
NEVER_SHOWN = {"logging": np.array([[0.5, 0.5, 0], [0.3, 0.3, 0.4]])}


@pytest.mark.parametrize(
    ("frame", "columns", "cause"),
    [
        (logged(3000).drop(columns="propensity"), None, "name their column"),
        (logged(3000, **EVEN_OVERALL).drop(columns="propensity"), None, "on the context"),
        (logged(3000).assign(propensity=1 / 3), None, "how often arm 0 came up"),
        (logged(3000).assign(propensity=0.1), None, "how often the arms came up"),
        (logged(3000, **NEVER_SHOWN), None, "some chance in every row"),
        (logged(300).replace({"propensity": {0.1: 0}}), None, r"row \d+: propensity '0'"),
        (logged(300).replace({"propensity": {0.7: 1}}), None, "other arms no chance"),
        (logged(300), {"propensity": "p"}, "no column named p;"),
        (logged(300), {"propensty": "p"}, "task.columns.propensty is not read here"),
        (logged(300), {"arm": "reward", "reward": "reward"}, "as the action and the reward"),
    ],
)
def test_a_log_that_would_mislead_is_refused(frame, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_bandit_log(frame, recipe_of(), None, columns)


def played(policy, seed=0, tasks=20, rows=200, arms=2):
    """A log without propensities. Each arm is best in as many tasks, so that counts balance."""
    rng = np.random.default_rng(seed)
    each = np.arange(tasks)
    means = np.where(np.arange(arms) == each[:, None] % arms, 0.6, 0.3)
    actions, rewards = np.zeros((2, tasks, rows), int)
    for time in range(rows):
        chosen = policy(actions[:, :time], rewards[:, :time], arms, rng)
        actions[:, time] = chosen
        rewards[:, time] = rng.binomial(1, means[each, actions[:, time]])
    return pd.DataFrame(
        {"task": each.repeat(rows), "arm": actions.ravel(), "reward": rewards.ravel()}
    )


def uniformly(actions, rewards, arms, rng):
    return rng.integers(arms, size=len(actions))


def in_turn(actions, rewards, arms, rng):
    return actions.shape[1] % arms


def sometimes(share, choose):
    def policy(actions, rewards, arms, rng):
        at_random = uniformly(actions, rewards, arms, rng)
        if not actions.size:
            return at_random
        chosen = choose(actions, rewards, arms, at_random)
        return np.where(rng.random(len(actions)) < share, chosen, at_random)

    return policy


def leader(actions, rewards, arms, at_random):
    pulled = actions[..., None] == np.arange(arms)
    return (((pulled * rewards[..., None]).sum(1) + 1) / (pulled.sum(1) + 2)).argmax(axis=1)


def last_winner(actions, rewards, arms, at_random):
    return np.where(rewards[:, -1], actions[:, -1], at_random)


def by_halves(actions, rewards, arms, at_random):
    return actions.shape[1] // 100


@pytest.mark.parametrize(
    ("policy", "sizes", "cause"),
    [
        (sometimes(0.15, leader), {}, "earlier rewards"),
        (sometimes(0.5, leader), {"tasks": 400, "rows": 6}, "earlier rewards|between"),
        (sometimes(0.3, last_winner), {}, "earlier rewards"),
        (sometimes(0.2, by_halves), {}, "the time"),
        (sometimes(0.2, lambda actions, *_: actions[:, -1]), {}, "arms before|earlier rewards"),
    ],
)
def test_an_adaptive_log_is_refused_though_its_counts_balance(policy, sizes, cause):
    with pytest.raises(InputError, match=cause):
        read_bandit_log(played(policy, **sizes), recipe_of(task_arms=2), None, None)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.drop(columns="task"),
        lambda frame: frame.assign(propensity=0.5),
    ],
)
def test_an_adaptive_log_is_refused_in_any_form(disguise):
    frame = disguise(played(sometimes(0.4, leader)))
    with pytest.raises(InputError, match="uniformly at random"):
        read_bandit_log(frame, recipe_of(task_arms=2), None, None)


def test_choices_that_follow_each_tasks_own_contexts_are_refused():
    frame = played(uniformly)
    context = np.random.default_rng(0).normal(size=len(frame))
    follows = ((context > 0) == frame.task % 2).astype(int)
    frame = frame.assign(context=context, arm=np.where(frame.index % 3, frame.arm, follows))
    with pytest.raises(InputError, match="on the context"):
        read_bandit_log(frame, recipe_of(task_arms=2), None, None)


@pytest.mark.parametrize("policy", [uniformly, in_turn])
def test_logs_that_ignore_their_rewards_are_accepted(policy):
    recipe = recipe_of()
    for seed in range(20):
        read_bandit_log(played(policy, seed, 1 + seed % 5, 150, 3), recipe, None, None)
