import numpy as np
import pytest
import torch

from baselines.deep.agents import DQN, BayesianDQN, BootstrappedDQN, CountDQN
from baselines.deep.counts import Counts, SimHash
from baselines.deep.density import PredictionGain, PseudoCounts, gain_bonus, pseudo_count
from baselines.deep.networks import Adam, QNetwork, draw_weights
from baselines.deep.replay import Replay
from baselines.linear.lsvi import LSVIUCB
from baselines.protocol import Problem, Situation, Spaces, Transition
from data_gen.tasks.bandits import BernoulliBandit
from data_gen.tasks.deep_sea import DeepSea
from data_gen.tasks.river import River
from experiments.deep.sea import episodes_to_solve
from tests.helpers import assert_mean, play, score

INDEX, VECTOR = Spaces((40,), 3, 5), Spaces((2,), 3, 5, "vector")
IMAGE = Spaces((40, 38, 1), 3, 5, "image")
ONE = np.ones(1, bool)


def observations(spaces, shape, rng):
    if spaces.observation_kind == "index":
        return rng.integers(spaces.states, size=shape)
    if spaces.observation_kind == "image":
        return rng.integers(256, size=shape + spaces.observation_shape, dtype=np.uint8)
    return rng.standard_normal(shape + spaces.observation_shape, np.float32)


def step(state, action, reward, arrival, time=0, terminated=False, truncated=False):
    """One transition of one task."""
    columns = (np.array([x]) for x in (action, float(reward), arrival, terminated, truncated))
    return Transition(Situation(np.array([state]), time, ONE), *columns)


@pytest.mark.parametrize("spaces", [INDEX, VECTOR, IMAGE])
def test_each_member_of_each_task_is_an_ordinary_network(spaces):
    rng, network = np.random.default_rng(0), QNetwork(spaces, 1, width=7, depth=2)
    weights = [w + 0.01 for w in draw_weights(network.layers, (2, 3), rng, "cpu")]
    seen = torch.from_numpy(observations(spaces, (2, 30), rng))
    for task, member in [(0, 2), (1, 0)]:
        own, x = [part[task, member] for part in weights], seen[task]
        layers = list(zip(own[::2], own[1::2], strict=True))
        if spaces is INDEX:
            x = torch.eye(40)[x]
        if spaces is IMAGE:
            x = x.permute(0, 3, 1, 2) / 255
            for kernel, stride in [(8, 4), (4, 2), (3, 1)]:
                matrix, bias = layers.pop(0)
                filters = matrix.T.reshape(-1, x.shape[1], kernel, kernel)
                x = torch.conv2d(x, filters, bias[0], stride).relu()
        for number, (matrix, bias) in enumerate(layers):
            x = (x.relu() if number else x.flatten(1)) @ matrix + bias
        torch.testing.assert_close(network(weights, seen)[task, member], x, atol=1e-4, rtol=0)


def test_adam_is_torchs_for_each_task_and_leaves_an_idle_one_alone():
    generator = torch.Generator().manual_seed(0)
    weights, alone = [torch.zeros(2, 1, 3, 4)], [torch.zeros(1, 3, 4) for _ in range(2)]
    ours, theirs = Adam(weights, 0.01), [torch.optim.Adam([w], 0.01) for w in alone]
    for due in ([True, False], [True, True], [False, True], [True, False]):
        gradient = torch.randn(2, 1, 3, 4, generator=generator)
        ours.step([gradient], np.array(due))
        for task in np.flatnonzero(due):
            alone[task].grad = gradient[task]
            theirs[task].step()
    torch.testing.assert_close(weights[0], torch.stack(alone))


def test_replay_stacks_frames_that_it_stores_once_within_episodes_and_across_its_seam():
    rng, spaces = np.random.default_rng(0), Spaces((1, 1, 1), 200, 9, "image")
    replay, expected, frame = Replay(spaces, 1, slots=20, frames=3, members=1), {}, 0
    for length in rng.integers(1, 9, size=20):
        stack = [frame := frame + 1] * 3
        for time in range(length):
            before, stack = stack, [*stack[1:], frame := frame + 1]
            taken = step([[[before[-1]]]], frame, 0, [[[frame]]], time)
            assert replay.view(taken.situation.observation, time).ravel().tolist() == before
            replay.add(taken, taken.reward, ONE, ONE[:, None])
            expected[frame] = before, stack
            sample = replay.read(replay.draw(50, rng))
            for seen, action, later in zip(
                sample.seen[0], sample.action[0], sample.next_seen[0], strict=True
            ):
                assert (seen.ravel().tolist(), later.ravel().tolist()) == expected[action]
    assert replay.observation.nbytes == 20
    assert len(set(sample.action[0])) > 8


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_dqn_bootstraps_through_truncation_but_not_termination(terminated, value):
    settings = DQN(discount=0.5, warmup=0, batch_size=2, rate=0.01, width=8)
    agent = settings.build(Problem(Spaces((2,), 1, 2), 400, None), 1, np.random.default_rng(0))
    for _ in range(400):
        agent.observe(step(0, 0, 1, 0, 1, terminated, not terminated))
    assert agent.acting_values(torch.zeros(1, 1, dtype=int)).item() == pytest.approx(
        value, abs=0.02
    )


def test_dqn_finds_the_best_arm():
    scores = score(BernoulliBandit(arms=2), DQN(warmup=8, batch_size=16, rate=0.01), 60, 150)
    late = (scores.curve[:, -1] - scores.curve[:, 49]) / 75
    # Random play loses 1/6 a pull, and ε = 0.1 a tenth of that.
    assert late.mean() < 0.05


@pytest.mark.parametrize(("stale", "later"), [(False, 0.1), (True, 1.0)])
def test_an_old_transitions_bonus_falls_tenfold_as_its_count_reaches_100(stale, later):
    settings = CountDQN(bonus=1, stale=stale, warmup=1000, batch_size=2000)
    agent = settings.build(Problem(INDEX, 100, None), 1, np.random.default_rng(0))
    for visit in range(100):
        agent.observe(step(0, int(visit > 0), 0, 7))
    sample = agent.draw_sample()
    assert np.unique(sample.reward[sample.action == 0]) == pytest.approx([later])
    assert agent.novelty.count(np.array([[7]])) == 100


@pytest.mark.parametrize("spaces", [INDEX, VECTOR, IMAGE])
def test_exact_counts_and_the_pseudo_counts_of_frequencies_are_true_counts(spaces):
    rng = np.random.default_rng(0)
    kinds = np.unique(observations(spaces, (6,), rng), axis=0)
    met, active = rng.integers(len(kinds), size=(200, 2)), rng.random((200, 2)) < 0.8
    models = [Counts(Problem(spaces, 200, None), 2, rng)]
    models += [PseudoCounts(spaces, 2, 16, smoothing=1e-9)] * (spaces is not IMAGE)
    true = ((met[..., None] == np.arange(len(kinds))) & active[..., None]).sum(axis=0)
    for model in models:
        for which, counted in zip(met, active, strict=True):
            model.update(kinds[which], counted)
        np.testing.assert_allclose(model.count(np.stack([kinds] * 2)), true, rtol=1e-6)


def test_the_formulas_of_pseudo_counts_and_prediction_gain():
    assert pseudo_count(np.log(3 / 10), np.log(4 / 11)) == pytest.approx(3)
    gains = np.array([-1, 0, 2.0])
    assert gain_bonus(gains, np.array(4)) == pytest.approx([0, 0, (np.exp(0.1) - 1) ** 0.5])


@pytest.mark.parametrize("spaces", [INDEX, VECTOR, IMAGE])
def test_prediction_gain_is_what_an_update_gains_and_is_larger_for_the_unseen(spaces):
    rng = np.random.default_rng(0)
    model, pair = PredictionGain(spaces, 1, 8, rng, "cpu"), observations(spaces, (1, 2), rng)
    for _ in range(150):
        model.update(pair[:, 0], ONE)
    (familiar, unseen), before = (
        model.gain(pair)[0],
        model.log_density(model.weights, pair[:, 1:]),
    )
    assert unseen > 3 * familiar
    model.update(pair[:, 1], ONE)
    gained = model.log_density(model.weights, pair[:, 1:]) - before
    assert gained.item() == pytest.approx(unseen, rel=0.01)


def test_a_simhash_bit_agrees_with_probability_one_less_the_angle_over_pi():
    hashing = SimHash(Problem(VECTOR, 1, None), 1, np.random.default_rng(0), bits=20_000)
    points = np.array([[0.5, 0.2], [1.0, 0.4]], np.float32)
    first, second = hashing.bits(points[None])[0]
    # The offsets append a 1, which also keeps s apart from 2s.
    u, v = (np.append(p, 1) / np.linalg.norm(np.append(p, 1)) for p in points)
    assert_mean(first == second, 1 - np.arccos(u @ v) / np.pi)


def test_members_keep_their_priors_and_learn_only_from_their_masks():
    settings = BootstrappedDQN(members=400, width=4, mask=0.3, warmup=0, batch_size=2)
    agent = settings.build(Problem(INDEX, 10, None), 1, np.random.default_rng(0))
    frozen, before, followed = (
        agent.frozen[0].clone(),
        agent.weights[-1].clone(),
        agent.followed.copy(),
    )
    agent.observe(step(0, 0, 1, 1))
    mask = agent.replay.mask[0, 0]
    assert_mean(mask, 0.3)
    np.testing.assert_array_equal((agent.weights[-1] != before)[0, :, 0, 0], mask)
    assert torch.equal(agent.frozen[0], frozen)
    assert agent.followed == followed
    agent.observe(step(1, 0, 1, 2, time=1, truncated=True))
    assert agent.followed != followed


def test_the_last_layers_posterior_is_the_gaussian_one_on_one_hot_features():
    runs, prior, noise = 4000, 2.0, 0.3
    settings = BayesianDQN(width=3, depth=1, prior_variance=prior, noise_variance=noise)
    agent = settings.build(Problem(Spaces((3,), 2, 2), 8, None), runs, np.random.default_rng(0))
    agent.weights[0].data[:] = torch.eye(3)
    counts, sums, ones = np.zeros((2, 3)), np.zeros((2, 3)), np.ones(runs, int)
    for state, action, reward in [(0, 0, 1), (0, 0, 0.5), (2, 1, -1), (0, 1, 2), (0, 0, 3)]:
        seen = Situation(state * ones, 0, ones > 0)
        agent.observe(Transition(seen, action * ones, reward * ones, ones, ones > 0, ones < 0))
        counts[action, state] += 1
        sums[action, state] += reward
    agent.copy_to_target(ones > 0)
    variance = 1 / (counts / noise + 1 / prior)
    np.testing.assert_allclose(agent.mean[0], variance * sums / noise, atol=1e-6)
    z = (agent.drawn - agent.mean).numpy() / np.sqrt(variance)
    assert_mean(z, 0, errors=4)
    assert_mean(z**2, 1, errors=4)


def test_lsvi_ucb_on_one_hot_features_is_value_iteration_with_a_count_bonus():
    family, settings = River(states=3, horizon=4), LSVIUCB(bonus=0.7, ridge=0.5)
    _, history, _ = play(family, DQN(epsilon=1), tasks=1, episodes=15)
    agent = settings.build(family.problem(15), 1, np.random.default_rng(0))
    steps = list(zip(*(column[0].tolist() for column in history), strict=True))
    for time, each in enumerate(steps):
        agent.observe(step(*each, time % 4))
    agent.plan()
    later = np.zeros(3)
    for h in reversed(range(4)):
        counts, sums = np.full((3, 2), 0.5), np.zeros((3, 2))
        for state, action, reward, arrival in steps[h::4]:
            counts[state, action] += 1
            sums[state, action] += reward + later[arrival]
        q = np.minimum(sums / counts + 0.7 / np.sqrt(counts), 4 - h)
        found = [agent.action_values(Situation(np.array([s]), h, ONE))[0] for s in range(3)]
        np.testing.assert_allclose(found, q)
        later = q.max(axis=-1)


@pytest.mark.slow
@pytest.mark.parametrize("baseline", [LSVIUCB(), BootstrappedDQN(members=10, batch_size=32)])
def test_deep_exploration_solves_a_sea_in_which_random_play_rarely_succeeds(baseline):
    # Random play succeeds once in 256 episodes, and solving needs once in ten.
    assert all(episodes_to_solve(baseline.build, size=8, limit=200, runs=2))


def test_returns_hold_no_bonus():
    scores = score(DeepSea(horizon=3), CountDQN(bonus=100, warmup=4, batch_size=4), 4, 10)
    np.testing.assert_allclose(scores.returns + scores.regret, 10 * 0.99)
