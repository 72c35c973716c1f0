"""A deep agent's long run on one task, which is saved between episodes."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from baselines.deep.agents import DeepBaseline
from baselines.deep.learner import DeepLearner
from baselines.deep.snapshot import restore_snapshot, take_snapshot
from baselines.protocol import Transition
from data_gen.io.progress import progress_bar
from data_gen.io.storage import write_json
from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.config.settings import LearnSettings
from dpt.reporting.tracking import Tracker
from dpt.runtime.devices import choose_device, describe_device, deterministic
from dpt.runtime.interruption import Interruption
from dpt.runtime.resume import damaged, read_state, write_state

FORMAT_VERSION = 1
LEARNER = "learner.safetensors"
# Episodes in the summary's mean.
LATEST = 100


def learn(
    family: Family,
    baseline: DeepBaseline,
    settings: LearnSettings,
    seed: int,
    device_name: str,
    out: Path,
    record: Mapping[str, Any],
) -> dict[str, Any]:
    """Play whole episodes until `learn.steps` have been taken. Returns `summary.json`."""
    episode = family.problem(1)
    task_rng, agent_rng = stream(seed, "learn").spawn(2)
    tasks = family.sample_split("test", 1, task_rng)
    device = choose_device(device_name)
    whole = replace(episode, steps=settings.steps + episode.steps)
    agent = baseline.build(whole, 1, agent_rng, str(device))
    progress: dict[str, Any] = {"step": 0, "scores": [], "rooms": [], "seconds": 0.0}
    if (out / LEARNER).exists():
        progress = _restore(out / LEARNER, agent)
    saved = progress["step"]
    scores = progress["scores"]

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
            world_rng = stream(seed, "learn", "episode", len(scores))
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
                rng = agent.rng.bit_generator.state
                write_state(out / LEARNER, take_snapshot(agent), progress=progress, rng=rng)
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


def _restore(path: Path, agent: DeepLearner) -> dict[str, Any]:
    tensors, record = read_state(path)
    try:
        restore_snapshot(agent, tensors)
        agent.rng.bit_generator.state = record["rng"]
        return record["progress"]
    except (KeyError, RuntimeError):
        raise damaged(path) from None
