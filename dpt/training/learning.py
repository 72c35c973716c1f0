"""A deep agent's long run on one task, which is saved between episodes."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from baselines.deep.agents import DeepBaseline
from baselines.deep.learner import DeepLearner
from baselines.deep.snapshot import restore_snapshot, take_snapshot
from baselines.errors import InputError
from baselines.protocol import Transition
from data_gen.io.progress import progress_bar
from data_gen.io.storage import CODE_VERSION, replacing, write_json
from data_gen.rollout import rollout
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.reporting.tracking import Tracker
from dpt.runtime.devices import choose_device, describe_device, deterministic
from dpt.runtime.interruption import Interruption

FORMAT_VERSION = 1
LEARNER = "learner.safetensors"
# Episodes in the summary's mean.
LATEST = 100


def learn(
    recipe: Recipe, baseline: DeepBaseline, out: Path, record: Mapping[str, Any]
) -> dict[str, Any]:
    """Play whole episodes until `learn.steps` have been taken. Returns `summary.json`."""
    settings, episode = recipe.learn, recipe.task.problem(1)
    task_rng, agent_rng = stream(recipe.seed, "learn").spawn(2)
    tasks, device = recipe.task.sample_split("test", 1, task_rng), choose_device(recipe.device)
    whole = replace(episode, steps=settings.steps + episode.steps)
    agent = baseline.build(whole, 1, agent_rng, str(device))
    progress: dict[str, Any] = {"step": 0, "scores": [], "rooms": [], "seconds": 0.0}
    if (out / LEARNER).exists():
        progress = _restore(out / LEARNER, agent)
    saved, scores = progress["step"], progress["scores"]

    with (
        deterministic(),
        Tracker(out, "learn", record, saved + 1) as tracker,
        progress_bar("Learning", settings.steps, "step", done=saved) as bar,
        Interruption() as interruption,
    ):

        def count(_: int, transition: Transition) -> None:
            if transition.situation.active[0]:
                scores[-1] += float(transition.reward[0])
                progress["step"] += 1
                bar.update(bar.n < settings.steps)

        while progress["step"] < settings.steps:
            began = time.perf_counter()
            world_rng = stream(recipe.seed, "learn", "episode", len(scores))
            scores.append(0.0)
            rollout(tasks, agent, episode, world_rng, [count])
            progress["seconds"] += time.perf_counter() - began
            progress["device"] = describe_device(device)
            metrics = {"episode": len(scores), "score": scores[-1]}
            if tasks.rooms:
                progress["rooms"] = sorted({*progress["rooms"], *tasks.rooms[0]})
                metrics |= {"rooms": len(tasks.rooms[0]), "rooms_ever": len(progress["rooms"])}
            tracker.log(progress["step"], {f"learn/{k}": x for k, x in metrics.items()})
            bar.set_postfix(metrics, refresh=False)
            is_due = progress["step"] >= min(saved + settings.save_every, settings.steps)
            if is_due or interruption.asked:
                _save(out / LEARNER, agent, progress)
                saved = progress["step"]
            if interruption.asked:
                raise KeyboardInterrupt

    summary = {
        "format_version": FORMAT_VERSION,
        "steps": progress["step"],
        "episodes": len(scores),
        "latest_mean_score": sum(scores[-LATEST:]) / len(scores[-LATEST:]),
        "best_score": max(scores),
        "rooms": len(progress["rooms"]) or None,
        **{key: progress[key] for key in ("seconds", "device", "scores")},
        "recipe": record,
    }
    write_json(out / "summary.json", summary)
    return summary


def _save(path: Path, agent: DeepLearner, progress: Mapping[str, Any]) -> None:
    record = {"format_version": FORMAT_VERSION, "code_version": CODE_VERSION}
    record |= {"progress": progress, "rng": agent.rng.bit_generator.state}
    arrays, text = take_snapshot(agent), json.dumps(record)
    with replacing(path) as partial:
        metadata = {"dpt": text, "sha256": _digest(arrays, text)}
        safetensors.numpy.save_file(arrays, partial, metadata)


def _restore(path: Path, agent: DeepLearner) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata()
        record = json.loads(text := metadata["dpt"])
        if record["format_version"] != FORMAT_VERSION:
            raise InputError(f"{path} was written by a later dpt, {record['code_version']}")
        arrays = safetensors.numpy.load_file(path)
        # Releases up to 0.4.0 kept no checksum.
        whole = metadata in ({"dpt": text}, {"dpt": text, "sha256": _digest(arrays, text)})
        if whole:
            restore_snapshot(agent, arrays)
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        whole = False
    if not whole:
        raise InputError(f"{path} is damaged; learn into another --out")
    agent.rng.bit_generator.state = record["rng"]
    return record["progress"]


def _digest(arrays: Mapping[str, np.ndarray], record: str) -> str:
    """Array by array, since a replay may fill half of the memory."""
    digest = hashlib.sha256(record.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
