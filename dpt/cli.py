"""The `dpt` command line."""

import argparse
import ast
import atexit
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

from baselines.errors import InputError
from data_gen.io.own_modules import folders_for, visiting
from data_gen.io.share import is_lead
from data_gen.io.text import printable

LOG = "a table, such as a CSV file, with the columns action (or arm) and reward"
COLUMNS = "task.columns."
NAMING = "Name a log's own columns as in --task.columns.arm=item_id."
ACTIONS: dict[str, Any] = {
    "type": lambda text: [name.strip() for name in text.split(",")],
    "metavar": "A,B,...",
    "help": "every action's name, in the model's order",
}
MODELS: dict[str, Any] = {
    "action": "append",
    "metavar": "[NAME=]DIR",
    "help": "a checkpoint; repeat it for several, which are paired against the first",
}
SHARD_DONE = "This shard is done. The last one to finish completes the folder."


class _Once(argparse.Action):
    """Store a flag's value, where argparse would let a second replace the first."""

    def __call__(self, parser: Any, parsed: Any, value: Any, flag: str | None = None) -> None:
        if getattr(parsed, self.dest) is not None:
            raise _repeated(self.dest)
        setattr(parsed, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        options.setdefault("action", _Once)
        return super().add_argument(*names, **options)

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _numbers(text: str) -> Any:
    """Read a number, or lists of them, whose outer brackets are optional."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError):
        raise argparse.ArgumentTypeError(f"'{text}' is not numbers between commas") from None


def _count(text: str) -> int:
    if not re.fullmatch(r"\d+|\d{1,3}([,_ ]\d{3})+|\d+e\d\d?", text.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number, such as 50000")
    return int(float(re.sub("[,_ ]", "", text)))


def _repeated(flag: str) -> InputError:
    return InputError(f"--{flag} is given twice, and takes one value")


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


def _say(text: str) -> None:
    print(printable(text))


def _stop(cause: str) -> NoReturn:
    sys.exit(f"dpt: {printable(cause)}")


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        # Sweeping torch's objects takes a second while they are imported, and another at exit.
        gc.set_threshold(700, 10, 1000)
        atexit.register(gc.freeze)
    # Not every terminal's encoding has ε, or the user's names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("dpt").addFilter(_make_printable)
    try:
        with redirect_stdout(sys.stdout if is_lead() else None):
            _dispatch(sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        _stop(str(error))
    except OSError as error:
        _stop(f"{error}. Once that is put right, the same command continues the run")
    except (MemoryError, RuntimeError) as error:
        # Torch has no common class for running out of memory.
        if isinstance(error, RuntimeError) and not re.search(
            "(out of|allocate) memory", str(error)
        ):
            raise
        _stop(f"these settings need more memory than there is. {error}")
    except KeyboardInterrupt:
        print("\ndpt: interrupted; the same command continues the run", file=sys.stderr)
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "dpt",
        description="Pretrain a transformer to explore, and compare it with the baselines.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("list", help="show the recipes, families and agents")
    for name, purpose in {
        "run": "generate, train and evaluate",
        "compare": "train and evaluate variants of a recipe, and put them in one table",
        "generate": "roll out the collectors, and write a dataset",
        "train": "pretrain a DPT on a dataset, or meta-train DREAM",
        "finetune": "train a model on its own runs: a checkpoint if given, or random weights",
        "learn": "train one deep agent on one task, with checkpoints",
        "eval": "measure the regret of the baselines, and of any models given",
        "offline": "score one episode after reading contexts of each source and size",
        "shift": "evaluate on altered tasks that no agent is told about",
        "replay": "estimate the agents' rewards from a log, uniform or with propensities",
    }.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog="Override any setting as --section.key=value, such as --train.steps=500.",
            allow_abbrev=False,
        )
        command.add_argument("recipe", help="a family's name, or a YAML file")
        if name == "replay":
            command.add_argument("log", help=f"{LOG}, and any propensity or context. {NAMING}")
            command.add_argument("--actions", **ACTIONS)
        where = "output folder" + (" (default: runs/RECIPE)" if name == "run" else "")
        command.add_argument("--out", required=name != "run", metavar="DIR", help=where)
        if name in ("run", "train"):
            what = f"train an explorer {'too' if name == 'run' else 'instead'}"
            command.add_argument("--explorer", action="store_true", help=what)
        if name == "train":
            command.add_argument("--data", metavar="DIR", help="a dataset")
        if name == "finetune":
            command.add_argument("--model", metavar="DIR", help="a checkpoint")
        if name in ("eval", "offline", "shift", "replay"):
            command.add_argument("--model", **MODELS)
    add = commands.choices["compare"].add_argument
    what = "a model.*, train.* or data.* setting and its values; repeat it for their product"
    add("--vary", action="append", required=True, metavar="KEY=A,B", help=what)
    add("--seeds", type=int, metavar="N", help="trainings of each variant (default: 1)")
    add("--seconds", type=float, metavar="S", help="train each for this long, not train.steps")
    purpose = "run the benchmark suite, beside the rivals' results that ship with dpt"
    epilog = (
        "Give an agent's options as --agents.NAME.OPTION=VALUE. Lists and ranges are tuned."
    )
    add = commands.add_parser(
        "benchmark", help=purpose, description=purpose, epilog=epilog, allow_abbrev=False
    ).add_argument
    add("--model", **MODELS | {"help": "a checkpoint; repeat it for several"})
    what = "your own agent, or a baseline's name; repeat it for several"
    add("--agent", action="append", metavar="[NAME=]MODULE:CLASS", help=what)
    add("--only", metavar="NAME,...", help="some benchmarks, or development or held_out")
    add("--out", required=True, metavar="DIR", help="output folder")
    report = commands.add_parser("report", help="rebuild a report, or merge seeds and runs")
    report.add_argument("folders", nargs="+", metavar="DIR", help="evaluations or runs")
    report.add_argument("--out", required=True, metavar="DIR", help="output folder")
    act = commands.add_parser(
        "act", help="advise on the next action after a log", epilog=NAMING
    )
    totals = "an A/B test's may instead have its totals: arm, trials and successes"
    act.add_argument("log", help=f"{LOG}; in an MDP, also state and next_state; {totals}")
    act.add_argument("--model", metavar="DIR", help="a checkpoint (default: one for A/B tests)")
    for name, what in {
        "traffic": "the pulls that an A/B test has left",
        "batch": "the pulls between its updates",
        "batches": "or else, the batches that it has left (default: as trained, or 10)",
    }.items():
        act.add_argument(f"--{name}", type=_count, metavar="N", help=what)
    what = "the most reward during it (the default), or the best arm at its end"
    act.add_argument("--aim", choices=["reward", "best"], help=what)
    what = "the state to choose in, or a context's numbers, as in --state=0.5,-1"
    act.add_argument("--state", type=_numbers, metavar="S", help=what)
    what = "each arm's features now, if the model reads any, as in [[0.5,-1],[1,0]]"
    act.add_argument("--features", type=_numbers, metavar="LIST", help=what)
    act.add_argument("--actions", **ACTIONS)
    act.add_argument("--episodes", type=int, metavar="N", help="the whole run's length")
    act.add_argument("--recipe", help="the task, if not the one that the model trained on")
    act.add_argument("--states", type=int, metavar="N", help="for the generalist, in an MDP")
    act.add_argument("--horizon", type=int, metavar="H", help="its episodes' length, if any")
    own = "your own backbone, which the checkpoint may then import"
    act.add_argument("--trust", metavar="MODULE:CLASS", help=own)
    act.add_argument("--json", action="store_true", help="print the table as JSON")
    return parser


def _split_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Take out `--key=value` and `--key value`, whose keys argparse cannot know."""
    rest, overrides, remaining = [], {}, iter(arguments)
    known = ["help", "out", "data", "model", "actions"]
    known += ["vary", "seeds", "seconds"] * ("compare" in arguments[:1])
    known += ["agent", "only"] * ("benchmark" in arguments[:1])
    for argument in remaining:
        key, equals, value = argument.removeprefix("--").partition("=")
        is_flag = key in known or ("act" in arguments[:1] and not key.startswith(COLUMNS))
        if not argument.startswith("--") or is_flag:
            rest.append(argument)
            continue
        if key == "explorer" and not equals:
            value = "true"
        elif not equals and (value := next(remaining, "--")).startswith("--"):
            raise InputError(f"--{key} needs a value, as in --{key}=VALUE")
        if key in overrides:
            raise _repeated(key)
        overrides[key] = value
    # Any of its settings asks for an explorer too.
    if overrides.get("explorer") == "true" and any("explorer." in key for key in overrides):
        del overrides["explorer"]
    return rest, overrides


def _take_columns(overrides: dict[str, str]) -> dict[str, str]:
    """Take out the names of the log's columns, and leave those that only `task.file` has."""
    from dpt.agents.logs import LOG_COLUMNS

    named = [key.removeprefix(COLUMNS) for key in overrides if key.startswith(COLUMNS)]
    of_log = [name for name in named if name in LOG_COLUMNS or "task.file" not in overrides]
    return {name.lower(): overrides.pop(COLUMNS + name) for name in of_log}


def _dispatch(arguments: Sequence[str]) -> None:
    rest, overrides = _split_overrides(arguments)
    parsed = _parser().parse_args(rest)
    if parsed.command in ("act", "replay"):
        parsed.columns = _take_columns(overrides)
    if overrides and "recipe" not in parsed and parsed.command != "benchmark":
        raise InputError(f"{parsed.command} takes no --{next(iter(overrides))}")
    if "explorer" not in parsed and any(key.startswith("explorer") for key in overrides):
        raise InputError("only run and train take --explorer; pass its checkpoint as --model")
    if parsed.command == "list":
        return _list()
    # One visit spans the loading and the command, so the user's code is imported once.
    with visiting(folders_for(getattr(parsed, "recipe", None) or "")):
        return _act(parsed) if parsed.command == "act" else _perform(parsed, overrides)


def _perform(parsed: argparse.Namespace, overrides: dict[str, str]) -> None:
    from dpt import commands
    from dpt.config.reading import parse_yaml

    if parsed.command == "report":
        return _show(commands.report(parsed.folders, parsed.out), Path(parsed.out))
    values = {key: parse_yaml(text, f"--{key}") for key, text in overrides.items()}
    if parsed.command == "benchmark":
        models, agents = _models(parsed.model), parsed.agent or ()
        print(commands.benchmark(parsed.out, models, agents, parsed.only, values))
        return _point_to(Path(parsed.out))
    name = Path(parsed.recipe).name.removesuffix(".yaml").removesuffix(".yml")
    out = Path(parsed.out or Path("runs") / name.replace(":", "-"))
    # The trials of a W&B sweep share one command line.
    if os.environ.get("WANDB_SWEEP_ID"):
        out /= os.environ.get("WANDB_RUN_ID", "")
    if parsed.command == "compare":
        pairs = [text.partition("=")[::2] for text in parsed.vary]
        if len(vary := dict(pairs)) < len(pairs):
            raise InputError(
                "--vary names a setting twice; list its values once, as in KEY=A,B"
            )
        seeds = 1 if parsed.seeds is None else parsed.seeds
        return _show(
            commands.compare(parsed.recipe, vary, out, seeds, parsed.seconds, values), out
        )
    recipe = commands.load_recipe(parsed.recipe, values)
    if parsed.command == "generate":
        _say(f"Dataset: {out}" if commands.generate(recipe, out) else SHARD_DONE)
    elif parsed.command == "train":
        commands.train(recipe, parsed.data, out)
        _say(f"Checkpoint: {out}")
    elif parsed.command == "finetune":
        commands.finetune(recipe, out, parsed.model)
        _say(f"Checkpoint: {out}")
    elif parsed.command == "learn":
        _show_learning(commands.learn(recipe, out), out)
    elif parsed.command == "run":
        _show(commands.run(recipe, out), out / "eval")
    elif parsed.command == "replay":
        models = _models(parsed.model)
        _show(
            commands.replay(recipe, parsed.log, out, models, parsed.actions, parsed.columns),
            out,
        )
    else:
        function = getattr(commands, {"eval": "evaluate"}.get(parsed.command, parsed.command))
        _show(function(recipe, out, _models(parsed.model)), out)


def _models(given: Sequence[str] | None) -> dict[str, str]:
    """Read each `[NAME=]DIR`. Several without names are named by their folders."""
    from dpt.config.names import check_names
    from dpt.model.finding import find_record
    from dpt.model.shipped import find_batch_explorer

    pairs: list[tuple[str | None, str]] = []
    for text in given or ():
        name, equals, folder = text.partition("=")
        # A folder's own path may hold an equals sign.
        is_path = Path(text).exists() or ("/" in name and not Path(folder).exists())
        pairs.append((name, folder) if equals and not is_path else (None, text))
    unnamed = {folder: Path(folder).resolve().name for name, folder in pairs if name is None}
    if len(unnamed) == 1:
        unnamed = {
            f: "explorer" if find_batch_explorer(f) else find_record(f).kind for f in unnamed
        }
    elif len(set(unnamed.values())) < len(unnamed):
        unnamed = {folder: str(Path(folder)) for folder in unnamed}
    names = [unnamed[folder] if name is None else name for name, folder in pairs]
    check_names(names)
    return {name: folder for name, (_, folder) in zip(names, pairs, strict=True)}


def _act(parsed: argparse.Namespace) -> None:
    from dpt import commands
    from dpt.reporting.terminal import print_advice

    recipe = commands.load_recipe(parsed.recipe) if parsed.recipe else None
    options = parsed.state, parsed.actions, parsed.episodes, recipe, parsed.trust or ()
    more = parsed.states, parsed.horizon, parsed.features, parsed.columns
    batching = {key: getattr(parsed, key) for key in ("traffic", "batch", "batches", "aim")}
    advice = commands.act(parsed.model, parsed.log, *options, *more, **batching)
    print_advice(advice, as_json=parsed.json)


def _show(summary: dict[str, Any] | None, folder: Path) -> None:
    if summary is None:
        return print(SHARD_DONE)
    from dpt.reporting.terminal import print_tables

    print_tables(summary)
    _point_to(folder)


def _point_to(folder: Path) -> None:
    for figure in sorted(folder.glob("*.png")):
        _say(f"Figure: {figure}")
    _say(f"Report: {folder / 'report.html'}")


def _show_learning(summary: dict[str, Any], folder: Path) -> None:
    print(
        f"{summary['episodes']:,} episodes in {summary['steps']:,} steps. Score: best "
        f"{summary['best_score']:g}, and {summary['latest_mean_score']:.4g} on average over "
        f"the last {min(summary['episodes'], 100)}."
    )
    if summary["rooms"]:
        print(f"Rooms visited: {summary['rooms']}")
    _say(f"Checkpoint and log: {folder}")


def _list() -> None:
    from baselines.batched.rules import EITHER_PRIOR
    from baselines.registry import AGENTS
    from data_gen.demonstrations import DEMONSTRATORS
    from data_gen.tasks.registry import FAMILIES
    from dpt.config.checking import field_names

    registries: dict[str, dict[str, Any]] = {
        "Recipes and their families (options: --task.OPTION=VALUE)": FAMILIES,
        "Agents (options: --agents.NAME.OPTION=VALUE)": AGENTS,
        "Agents in batches (--task.batch=N; NAME_fitted has the fitted prior)": EITHER_PRIOR,
        "Demonstrators, which only collect data (options as for agents)": DEMONSTRATORS,
    }
    for title, registry in registries.items():
        print(title)
        for name, cls in registry.items():
            print(f"  {name:<24}{cls.__doc__.splitlines()[0]}")
            if fields := field_names(cls):
                print(f"  {'':<24}options: {', '.join(fields)}")
        print()
    print("Your own family or agent is my_file:name, and a Gymnasium environment is gym:ID.")
