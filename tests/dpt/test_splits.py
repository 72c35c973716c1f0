"""Test tasks are unseen, by today's checkpoints and by the first release's."""

import hashlib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from data_gen.gym.family import FrozenLake, GymFamily
from data_gen.own.function import OwnFamily
from dpt.commands.unseen import memory_of, unseen_by
from dpt.config.families import as_trained, task_difference, task_settings
from dpt.model.folder import read_record
from tests.helpers import ROOT

SPLITS = ("train", "validation", "test")
LIST = np.random.default_rng(1).random((10_000, 3))
SHIPPED = read_record(ROOT / "experiments/checkpoints/frozen_lake")


def listed(count, rng, size=8, first=0, offset=0, scale=1):
    return offset + scale * LIST[first + rng.integers(size, size=count)]


def grid(count, rng):
    return rng.integers(11, size=(count, 5)) / 10


def atoms(count, rng, share=0.5):
    return np.where(rng.random((count, 1)) < share, listed(count, rng), rng.random((count, 3)))


def skewed(count, rng):
    return LIST[rng.choice(3, count, p=[0.998, 0.001, 0.001])]


def own_seed(count, rng):
    return np.random.default_rng(0).random((count, 3))


def lake(rng):
    return {"desc": generate_random_map(4, seed=int(rng.integers(2**32)))}


def lake_as_letters(rng):
    return {"desc": np.asarray(lake(rng)["desc"], "c"), "is_slippery": False}


def lake_and_ice(rng):
    return lake(rng) | {"is_slippery": bool(rng.integers(2))}


def three_lakes(rng):
    return {"desc": [["SG"], ["GS"], ["SH"]][rng.integers(3)]}


@cache
def own(function=listed, noise="bernoulli", **arguments):
    return OwnFamily(family=f"{__name__}:{function.__name__}", noise=noise, arguments=arguments)


def lakes(function, **arguments):
    per_task = f"{__name__}:{function.__name__}"
    return GymFamily(family="gym:FrozenLake-v1", per_task=per_task, arguments=arguments)


def means(family, split, count=300):
    tasks = family.sample_split(split, count, np.random.default_rng(SPLITS.index(split)))
    return set(map(tuple, tasks.mdps.rewards[:, 0]))


def maps(family, split, count=60):
    drawn = family.draw_split(split, count, np.random.default_rng(0))
    return [[bytes(row).decode() for row in np.asarray(each["desc"], "c")] for each in drawn]


def first_release_trained_on(**arguments):
    text = repr(sorted(arguments.items()))
    return int(hashlib.sha256(text.encode()).hexdigest(), 16) % 10 < 7


def stored(family, released=False):
    task = task_settings(family.family, family)
    if released:
        task["facts"] = {key: task["facts"][key] for key in ("fingerprint", "single_task")}
    return task


def trained_on(task, **more):
    return replace(SHIPPED, recipe={"task": task, **more})


@pytest.mark.parametrize(
    ("size", "shares"), [(3, [1, 1, 1]), (4, [2, 1, 1]), (8, [5, 1, 2]), (20, [14, 2, 4])]
)
def test_a_short_list_is_dealt_out(size, shares):
    parts = [means(own(size=size), split) for split in SPLITS]
    assert list(map(len, parts)) == shares
    assert set.union(*parts) == set(map(tuple, LIST[:size]))
    assert f"There are {size} different tasks" in own(size=size).facts()["remark"]


@pytest.mark.parametrize(
    "family", [own(size=10_000), own(grid), own(atoms), own(skewed), own(own_seed)]
)
def test_no_task_that_can_repeat_is_in_two_splits(family):
    parts = [means(family, split) for split in SPLITS]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))


def test_two_tasks_keep_one_for_testing_and_one_is_memorised():
    train, validation, test = (means(own(size=2), split) for split in SPLITS)
    assert train == validation != test
    single = own(size=1)
    assert single.sample_split("test", 5, np.random.default_rng(0)).cluster is None
    assert memory_of(unseen_by([trained_on(stored(single))], single)) == "memorised"


def test_tasks_that_never_repeat_keep_their_draws():
    tasks = own(atoms, share=0).sample_split("test", 5, np.random.default_rng(3))
    assert tasks.cluster is None
    assert (tasks.mdps.rewards[:, 0] == atoms(5, np.random.default_rng(3), share=0)).all()


@pytest.mark.parametrize("size", [8, 10_000])
def test_clusters_name_the_tasks_whatever_the_rewards_origin_and_scale(size):
    plain, moved = (
        own(noise=1, size=size, **change).sample_split("test", 100, np.random.default_rng(0))
        for change in ({}, {"offset": 1000, "scale": 7})
    )
    np.testing.assert_allclose(moved.mdps.rewards, 1000 + 7 * plain.mdps.rewards)
    assert (plain.cluster == moved.cluster).all()
    assert len(set(plain.cluster)) == len(np.unique(plain.mdps.rewards, axis=0))


@pytest.mark.parametrize("noise", ["bernoulli", 1])
def test_a_checkpoint_of_one_list_is_tested_on_what_it_has_not_met_of_another(noise):
    first = own(noise=noise, size=20)
    record, met = trained_on(stored(first)), means(first, "train")
    for other in (own(noise=noise, size=8, first=14), own(noise=noise, size=50)):
        assert not means(unseen_by([record], other), "test") & met
    fresh = own(noise=noise, first=100)
    assert unseen_by([record], fresh) is fresh
    assert unseen_by([record], first) is first


def test_a_model_that_met_a_whole_list_has_memorised_it():
    released, today = stored(own(), released=True), stored(own())
    mix = {"mix": [{"task": {"arguments": {"size": "8"}}}]}
    for record, called in [
        (trained_on(released), "memorised"),
        (trained_on(as_trained(released, today)), "memorised"),
        (trained_on(today, finetune={}, start={"task": released}), "memorised"),
        (trained_on(stored(own(size=20), released=True)), "may have memorised"),
        (trained_on(stored(own(size=20)), finetune=mix), "may have memorised"),
        (trained_on(today), ""),
    ]:
        assert memory_of(unseen_by([record], own())) == called


@pytest.mark.parametrize("family", [FrozenLake(), lakes(three_lakes)])
def test_no_map_is_in_two_splits(family):
    parts = [set(map(tuple, maps(family, split))) for split in SPLITS]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))


@pytest.mark.parametrize(
    "family",
    [FrozenLake(slippery=False, horizon=9), lakes(lake), lakes(lake_as_letters)],
)
def test_every_family_of_lakes_holds_out_the_shipped_models_test_maps(family):
    assert unseen_by([SHIPPED], family) is family
    for desc in maps(family, "test"):
        assert not first_release_trained_on(desc=desc, is_slippery=True)


def released_lakes(**options):
    return {"facts": {"fingerprint": ""}, **options}


@pytest.mark.parametrize(
    ("task", "family", "arguments"),
    [
        (SHIPPED.recipe["task"], lakes(lake_and_ice), {"is_slippery": True}),
        (
            released_lakes(family="frozen_lake", slippery=False),
            FrozenLake(),
            {"is_slippery": False},
        ),
        (
            released_lakes(
                family="gym:FrozenLake-v1",
                per_task=f"{__name__}:lake",
                arguments={"success_rate": 0.5},
            ),
            lakes(lake),
            {"success_rate": 0.5},
        ),
    ],
)
def test_a_checkpoint_with_another_split_meets_none_of_its_maps(task, family, arguments):
    def met(family):
        return [first_release_trained_on(desc=m, **arguments) for m in maps(family, "test", 30)]

    tuned = trained_on({"family": "river"}, finetune={}, start={"task": task})
    assert any(met(family))
    assert not any(met(unseen_by([tuned], family)))


def test_one_lake_that_was_a_training_map_is_not_called_unseen():
    for split, called in [("train", "may have memorised"), ("test", "")]:
        arguments = {"desc": maps(FrozenLake(), split, 1)[0]}
        single = GymFamily(family="gym:FrozenLake-v1", arguments=arguments)
        assert memory_of(unseen_by([SHIPPED], single)) == called


def test_a_stored_task_is_known_by_its_options_and_content():
    shipped = SHIPPED.recipe["task"]
    assert task_difference(shipped, task_settings("frozen_lake", FrozenLake())) == ""
    assert task_difference(shipped, shipped | {"size": 5}) == "task.size is 4 there and 5 here"
    table = {"file": "a.csv", "facts": {"fingerprint": "1", "action_names": ["A", "B"]}}
    assert task_difference(table, table | {"file": "b.xlsx"}) == ""
    for change in ({"fingerprint": "2"}, {"action_names": ["A", "C"]}):
        edited = table | {"facts": table["facts"] | change}
        assert task_difference(table, edited).startswith(f"task.facts.{next(iter(change))}")
