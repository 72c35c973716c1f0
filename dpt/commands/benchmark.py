"""`dpt benchmark`: the suite, for any models and agents, beside the rivals that ship."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from baselines.errors import InputError
from data_gen.io import own_modules
from data_gen.io.jobs import JobFolder
from data_gen.io.own_code import is_import_path
from data_gen.io.ownership import claim_output
from data_gen.io.progress import progress_bar
from data_gen.io.storage import CODE_VERSION, as_path, checksum
from dpt.commands import capacity
from dpt.commands.checkpoints import Checkpoints, Models, load_models, read_checkpoints
from dpt.commands.claiming import refuse_sharing
from dpt.commands.evaluate import online_tasks, tuned_agents
from dpt.commands.unseen import unseen_by
from dpt.config.agents import own_code
from dpt.config.checking import as_overrides, as_section, suggest
from dpt.config.loading import load_recipe
from dpt.config.reading import Settings, agent_label, lower_agent_options, nest
from dpt.config.recipe import Recipe
from dpt.config.rivals import VARIANTS
from dpt.config.suite import HALVES, SUITE
from dpt.evaluation.standings import standings
from dpt.evaluation.suite import Runs, digest, measure, read_rivals, stamp, warm_up
from dpt.evaluation.summary import Summary
from dpt.runtime.threads import on_one_blas_thread

# The other settings are the suite's own.
OPEN_SETTINGS = ("agents", "device", "trust")


class Player(NamedTuple):
    """A model or an agent that fits one benchmark. An agent has no records."""

    name: str
    recipe: Recipe
    records: Checkpoints


@on_one_blas_thread
def benchmark(
    out: str | Path,
    model: Models = None,
    agent: str | Sequence[str] = (),
    only: str | Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Summary:
    """Run the suite, or `only` some of it, and return the content of `summary.json`.

    `model` is as for `evaluate`. Each `agent` is `[NAME=]module:Class` or a baseline's name,
    and `overrides` holds its options, as `agents.NAME.OPTION`. Only lists and ranges are tuned.
    """
    from dpt.reporting.benchmark import BenchmarkReport

    out = as_path(out, "out")
    names = _chosen(only)
    settings = nest(as_overrides(overrides))
    for key in settings.keys() - set(OPEN_SETTINGS):
        raise InputError(f"the suite fixes {key}; only {', '.join(OPEN_SETTINGS)} can be set")
    agents = _agents(agent, as_section(settings.pop("agents", None), "agents"))
    models = [{n: f} for n, f in model.items()] if isinstance(model, Mapping) else [model]

    with own_modules.visiting(own_modules.folders_for("")):
        recipes = {name: suite_recipe(name, settings) for name in names}
        refuse_sharing(recipes[names[0]], "benchmark")
        makers = [partial(_model, recipes, each) for each in models if each is not None]
        makers += [partial(_agent, settings, *each) for each in agents.items()]
        players, skipped = _fitting(makers, names)
        everyone = {player.name: player for row in players.values() for player in row}
        identity = {
            "checkpoints": {
                n: p.records[n].fingerprint for n, p in everyone.items() if p.records
            },
            "agents": agents,
        }
        with claim_output(out, "benchmark", identity):
            jobs = JobFolder(out / "runs", workers=1)
            played = {}
            with progress_bar("Benchmarks", len(names), "benchmark") as bar:
                for name in names:
                    played[name] = {p.name: _play(name, p, jobs) for p in players[name]}
                    bar.update()
            rivals = read_rivals()
            # Another Gymnasium, say, may have changed a task since the rivals ran.
            rivals["benchmarks"] = {
                name: theirs
                for name, theirs in rivals["benchmarks"].items()
                if name in names and theirs["stamp"] == stamp(SUITE[name], recipes[name])
            }
            (report := BenchmarkReport(standings(played, skipped, rivals))).write(out)
            return report


def suite_recipe(name: str, settings: Settings | None = None) -> Recipe:
    overrides: Settings = SUITE[name].overrides() | {"eval.agents": []} | (settings or {})
    return load_recipe(SUITE[name].family, overrides)


def _texts(given: object, what: str) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{what} must be some text or a list of texts, not {given!r}")
    return list(texts)


def _chosen(only: str | Sequence[str] | None) -> list[str]:
    if only is None:
        return list(SUITE)
    words = {word.strip().lower() for word in ",".join(_texts(only, "only")).split(",")}
    known = [*SUITE, *HALVES]
    for word in sorted(words - set(known)):
        raise InputError(f"the suite has no benchmark '{word}'; {suggest(word, known)}")
    return [name for name in SUITE if any(name in HALVES.get(word, [word]) for word in words)]


def _agents(given: str | Sequence[str], options: Settings) -> dict[str, Settings]:
    """Return each agent's settings by its name, which by default is its class's."""
    agents: dict[str, Settings] = {}
    for text in _texts(given, "agent"):
        name, _, kind = text.partition("=") if re.match(r"[\w-]+=", text) else ("", "", text)
        kind = agent_label(kind)
        name = agent_label(name or re.split("[:.]", kind)[-1])
        if name in agents:
            raise InputError(f"two agents are named {name}; give each its own: NAME={kind}")
        usual = {"kind": kind} | ({} if is_import_path(kind) else {"tune": False})
        typed = {"agents": {name: as_section(options.get(name), f"agents.{name}")}}
        own = lower_agent_options(typed, {"agents": {name: usual}})["agents"][name]
        agents[name] = usual | VARIANTS.get(kind, {}) | own
    for name in options.keys() - agents.keys():
        raise InputError(f"agents.{name} names no --agent; {suggest(name, agents, 'agents.')}")
    return agents


def _model(recipes: Mapping[str, Recipe], model: Models, benchmark: str) -> Player:
    records = read_checkpoints(recipe := recipes[benchmark], model)
    recipe = replace(recipe, task=unseen_by(records.values(), recipe.task))
    return Player(next(iter(records)), recipe, records)


def _agent(settings: Settings, name: str, own: Settings, benchmark: str) -> Player:
    listed = {"agents": {name: own}, "eval.agents": [name]}
    return Player(name, suite_recipe(benchmark, settings | listed), {})


def _fitting(
    makers: Sequence[Callable[[str], Player]], names: Sequence[str]
) -> tuple[dict[str, list[Player]], dict[str, dict[str, str]]]:
    """Return who plays each benchmark, and why the others do not. Each must fit some."""
    players: dict[str, list[Player]] = {name: [] for name in names}
    skipped: dict[str, dict[str, str]] = {name: {} for name in names}
    taken = set()
    for make in makers:
        causes = {}
        fitted = None
        for name in names:
            try:
                (player := make(name)).recipe.task.check_installed()
                players[name].append(fitted := player)
            except InputError as error:
                causes[name] = str(error)
        if fitted is None:
            if len(set(causes.values())) == 1:
                raise InputError(causes[names[0]])
            raise InputError(f"no benchmark can be run: {causes[names[0]]}")
        if fitted.name in taken:
            raise InputError(f"{fitted.name} names a model and an agent; rename one, as NAME=…")
        taken.add(fitted.name)
        for name, cause in causes.items():
            skipped[name][fitted.name] = cause
    return players, skipped


def _play(name: str, player: Player, jobs: JobFolder) -> Runs:
    """Kept runs are filed under all that decides them, so changed code plays again."""
    label, recipe, records = player
    test = online_tasks(recipe)
    key: list[object] = [stamp(SUITE[name], recipe), label, CODE_VERSION]
    if not records and own_code(settings := recipe.agents[label].settings()):
        # Its play shows a change in a file that it reads, such as its weights.
        key += [settings, warm_up(recipe.agents[label].candidates[0].build, test)]
        key += sorted(map(checksum, own_modules.sources().values()))
    job = f"{name}-{digest(*key)}"
    if runs := _kept_runs(jobs, job):
        return runs
    capacity.for_evaluation(recipe, [record.settings for record in records.values()])
    if records:
        ready = load_models(recipe, records)[0].untuned
    else:
        # An earlier search has no checksum, so it is not trusted.
        searches = replace(jobs.within(job), made=set())
        (ready,) = tuned_agents(recipe, [], [label], test, searches)
    kept = ("prior", "updates", "settings", "tuned", "checkpoint")
    details = {key: value for key, value in ready.details(test).items() if key in kept}
    runs = json.loads(json.dumps(measure(ready.build, test, SUITE[name]) | details))
    jobs.keep(f"{job}.json", json.dumps(runs | {"checksum": digest(job, runs)}).encode())
    return runs


def _kept_runs(jobs: JobFolder, job: str) -> Runs | None:
    """Return a job's runs, unless their file is missing, damaged, edited or another job's."""
    try:
        runs = json.loads(jobs.read(f"{job}.json"))
    except (FileNotFoundError, ValueError):
        return None
    if isinstance(runs, dict) and runs.pop("checksum", None) == digest(job, runs):
        return runs
    return None
