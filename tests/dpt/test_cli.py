import io
import os
import shutil
import subprocess
import sys
import zipfile

import pyarrow as pa
import pytest

from baselines.errors import InputError
from dpt import commands
from dpt.cli import main
from dpt.commands.checkpoints import read_checkpoints
from dpt.config.reading import parse_yaml
from dpt.flags import parse, unread
from dpt.model.finding import AB_TESTS, NAMED
from tests.helpers import ROOT, flags, snapshot


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert isinstance(stop.value.code, str)
    assert "\n" not in stop.value.code
    return stop.value.code


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rivr", "did you mean river?"),
        ("river --train.step=5", "did you mean train.steps?"),
        ("river --trian.steps=5", "did you mean train?"),
        ("river --states=5", "did you mean task.states?"),
        ("river --task.arms=5", "unknown setting task.arms"),
        ("river --seed", "--seed needs a value"),
        ("river --seed=-1", "seed cannot be -1"),
        ("river --data.tasks=many", "data.tasks cannot be many"),
        ("river --model.width=51", "multiple of heads"),
        ("river --eval.steps=100", "set eval.episodes"),
        ("six_arms --eval.episodes=100", "set eval.steps"),
        ("gaussian_bandit --task.noise=nan", "task.noise cannot be nan"),
        ("gaussian_bandit --task.arms=1", "task.arms cannot be 1"),
        ("river --eval.agents=[psrll]", "did you mean psrl?"),
        ("river --eval.agents=[psrl", "not valid YAML"),
        ("river --eval.agents=[dpt]", "leave dpt out of eval.agents"),
        ("river --eval.agents=[thompson]", "thompson does not fit river"),
        ("river --data.collectors=[ucb]", "ucb does not fit river"),
        ("random_mdp --data.collectors.psrl=0", "positive weight"),
        ("gaussian_bandit --eval.agents=[psrl]", "psrl does not fit gaussian_bandit"),
        ("random_mdp --agents.psrl.rewards=beta", "must be bounded"),
        ("river --agents.mbie_eb.bonsu=1", "did you mean agents.mbie_eb.bonus?"),
        ("bernoulli_bandit --eval.agents=[bayes_optimal]", "would not fit in 2 GB"),
        ("gaussian_bandit --eval.agents=[gittins] --eval.episodes=9999", "limit is 2,000"),
        ("linear_bandit --eval.agents=[ids]", "needs independent arms"),
        ("six_arms --eval.agents=[orlc]", "needs episodes"),
        ("river --eval.agents=[seed_sampling]", "needs concurrent actors"),
        ("river --eval.agents=[linucb]", "needs a bandit"),
        ("bipolar_chain --eval.agents=[psrl]", "with one actor"),
        ("digits --eval.episodes=2000", "1,797 images"),
        ("digits", "`dpt eval digits --out DIR` compares them"),
        ("river --data.labels=posterior", "posterior does not fit"),
        (
            "river --eval.episodes=1000000000",
            "eval.episodes cannot be 1,000,000,000: the limit",
        ),
        ("gaussian_bandit --task.arms=10000000", "task.arms cannot be 10,000,000: the limit"),
        ("six_arms --eval.steps=1e12", "eval.steps cannot be"),
        ("river --eval.tasks=1e12", "eval.tasks cannot be"),
        ("river --eval.tuning_tasks=1e12", "eval.tuning_tasks cannot be"),
        ("river --data.tasks=1e12", "data.tasks cannot be"),
        ("river --task.states=1e6", "task.states cannot be"),
        ("river --task.horizon=1e9", "task.horizon cannot be"),
        ("river --task.horizon=1e6 --eval.episodes=1e6", "eval.episodes × the steps"),
        ("deep_sea --task.horizon=5000", "task.horizon cannot be 5,000"),
        ("random_mdp --task.states=4000 --task.actions=900", "task.states² × task.actions"),
        ("river --model.width=4e6", "model.width cannot be"),
        ("river --train.batch_size=1e9", "train.batch_size cannot be"),
        ("river --offline.sizes=[1,10000000000]", "offline.sizes cannot be"),
        ("river --workers=100000", "workers cannot be"),
        ("river --agents.dqn.width=1e7", "agents.dqn.width cannot be"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(arguments, cause, tmp_path):
    assert cause in refusal("run", *arguments.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "shift river --task.horizon=1000 --shift=[{eval.episodes:\t1e7}]",
            "a shift's eval.ep",
        ),
        ("offline river --task.horizon=1000 --offline.sizes=1e7", "offline.sizes × the steps"),
        ("finetune river --task.horizon=1000 --finetune.episodes=1e7", "finetune.episodes ×"),
        ("finetune river --finetune.mix=[{task.states:\tN,task.horizon:\tN}]", "combinations"),
        ("offline river --offline.sizes=1e7", "lower offline.sizes"),
        ("eval river --eval.tasks=1e7", "a table of 10,000,000 tasks"),
    ],
)
def test_every_command_refuses_what_multiplies_to_too_much(line, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("dpt.runtime.memory.free_memory", lambda: 16e9)
    line = line.replace("N", str(list(range(100, 201))).replace(" ", "\t"))
    words = (word.replace("\t", " ") for word in line.split(" "))
    assert cause in refusal(*words, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("finetune river --train.steps=5 --finetune.steps=5 --model.width=8", "train.steps"),
        ("finetune river --model=M --model.width=8 --eval.episodes=5", "model.width"),
        ("train river --explorer.width=8 --train.steps=5", "train.steps"),
        ("train river --data=D --data.tasks=9 --train={steps:\t5}", "data.tasks"),
        ("run bus_map --model.heads=2 --model.width=8 --dream.latent=4", "model.heads"),
        ("run river --explorer --seed=1 --data.tasks=9 --eval.tasks=9", ""),
        ("offline river --eval.tasks=9 --eval.agents=psrl", "eval.tasks eval.agents"),
        ("offline drifting_bandit --offline.tasks=9 --eval.agents=random", ""),
        ("replay river LOG --eval.tasks=9 --eval.tuning_tasks=9", "eval.tasks"),
    ],
)
def test_flags_that_a_command_does_not_read_are_found(line, expected):
    parsed, given = parse([word.replace("\t", " ") for word in f"{line} --out=O".split(" ")])
    recipe = commands.load_recipe(
        parsed.recipe, {k: parse_yaml(v, k) for k, v in given.items()}
    )
    assert unread(parsed, given, recipe) == expected.split()


def test_settings_without_effect_are_named(tmp_path, caplog):
    main(["generate", "river", "--data.tasks=4", "--train.steps=5", f"--out={tmp_path}"])
    read_checkpoints(commands.load_recipe("river", {"eval.temperature": 0.5}), "generalist")
    assert caplog.messages == [
        "This `dpt generate` does not read train.steps.",
        "eval.temperature is not read by any model here.",
    ]


def test_a_million_pulls_are_within_the_limits():
    settings = {"eval.episodes": 10**6, "eval.agents": "thompson"}
    assert commands.load_recipe("bernoulli_bandit", settings).eval_problem.steps == 10**6


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("finetune river --out o --model A --model B", "--model"),
        ("eval river --out=o --out p", "--out"),
        ("train river --out o --data A --data=B", "--data"),
        ("run river --train.steps=1 --train.steps 2", "--train.steps"),
        ("run river --seed=1 --SEED 2", "seed"),
        ("run river --train={steps:\t1} --train.steps=2", "train.steps"),
        ("replay river log --out o --actions a,b --actions b,a", "--actions"),
        ("report a --out o --out p", "--out"),
        ("act log --model A --state 0 --state 1", "--state"),
        ("act log --mod A --model B", "--model"),
    ],
)
def test_a_repeated_flag_is_refused(line, flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = refusal(*(word.replace("\t", " ") for word in line.split(" ")))
    assert message.startswith(f"dpt: {flag} is ")
    assert "twice" in message


@pytest.mark.parametrize("wrong", [pa.table({"a": [1]}), {"a": 1}, len, None])
def test_what_is_no_path_or_recipe_is_refused(wrong, tmp_path):
    recipe = commands.load_recipe("river")
    calls = [
        ("name or file", commands.load_recipe, wrong),
        ("recipe", commands.run, wrong, tmp_path),
        ("out", commands.generate, recipe, wrong),
        ("out", commands.learn, recipe, wrong),
        ("folders", commands.report, wrong, tmp_path),
        ("folders", commands.report, [wrong], tmp_path),
    ]
    if wrong is not None:
        calls += [("model", commands.act, wrong, "log.csv")]
        calls += [("data", commands.train, recipe, wrong, tmp_path)]
        calls += [("model", commands.evaluate, recipe, tmp_path, wrong)]
    for name, function, *arguments in calls:
        with pytest.raises(InputError, match=f"{name} must"):
            function(*arguments)


def test_control_characters_do_not_reach_the_terminal(tmp_path, capsys, caplog):
    assert "a\\x1b[2J is neither" in refusal("run", "a\x1b[2J")
    with pytest.raises(SystemExit):
        main(["list", "\x1b[2J"])
    assert "\\x1b[2J" in capsys.readouterr().err
    main(["generate", "river", *flags(), "--out", str(tmp_path / "\x1b[2J")])
    assert capsys.readouterr().out == f"Dataset: {tmp_path}/\\x1b[2J\n"
    refusal("train", "river", "--model.kind=dream", "--data", "\x1b[2J", "--out", tmp_path)
    assert "\\x1b[2J is not read" in caplog.records[-1].getMessage()


def test_a_terminal_without_greek_letters_is_served(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(["list"])
    sys.stdout.flush()
    assert sys.stdout.buffer.getvalue().rstrip().endswith(b"gym:ID.")


def test_data_and_checkpoints_of_other_spaces_are_refused(tiny_run, tmp_path):
    out = tmp_path / "out"
    for task in (["random_mdp"], ["river", "--task.states=4"], ["river", "--task.horizon=5"]):
        for command, flag, folder in (
            ("train", "--data", "data"),
            ("eval", "--model", "model"),
        ):
            message = refusal(command, *task, flag, tiny_run / folder, "--out", out)
            assert "made for river (6 states, 2 actions, horizon 20)" in message
    assert "not a checkpoint" in refusal("eval", "river", "--model", tmp_path, "--out", out)
    assert "not a dataset" in refusal("train", "river", "--data", tmp_path, "--out", out)
    assert not out.exists()


@pytest.mark.parametrize(
    "name",
    [
        "data/train-00000.parquet",
        "data/manifest.json",
        "model/model.safetensors",
        "model/config.json",
        "model/checkpoint.json",
        "eval/results.parquet",
    ],
)
def test_damage_is_named_and_nothing_is_overwritten(name, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    content = (run / name).read_bytes()
    (run / name).write_bytes(content[: len(content) // 2])
    before = snapshot(run)
    message = refusal("run", "river", *flags(), "--out", run)
    assert "damaged" in message
    assert (run / name).name in message
    assert snapshot(run) == before


def test_folders_of_other_runs_or_files_are_left_alone(tiny_run, tmp_path):
    before = snapshot(tiny_run)
    message = refusal("run", "river", *flags({"seed": 1}), "--out", tiny_run)
    assert "different run: seed is 0 there and 1 here" in message
    assert "`dpt generate`" in refusal("eval", "river", "--out", tiny_run / "data")
    assert snapshot(tiny_run) == before

    (tmp_path / "thesis.tex").write_text("mine")
    assert "thesis.tex" in refusal("generate", "river", "--out", tmp_path)
    assert "thesis.tex" in refusal("report", tiny_run, "--out", tmp_path)
    assert "is a file" in refusal("run", "river", "--out", tmp_path / "thesis.tex")
    assert list(snapshot(tmp_path).values()) == [b"mine"]


@pytest.mark.slow
def test_repeating_a_finished_run_prints_its_table_and_changes_nothing(tiny_run, capsys):
    before = snapshot(tiny_run)
    main(["run", "river", *flags(), "--out", str(tiny_run)])
    assert "psrl_true_prior" in capsys.readouterr().out
    assert snapshot(tiny_run) == before


@pytest.mark.slow
def test_help_listing_and_checking_import_no_torch():
    program = """
import contextlib, sys, dpt.cli, dpt.commands
for line in ("--help", "list", "run deep_sea --train.stepz=1", "run bus_map --agents.dqn.x=1"):
    with contextlib.suppress(SystemExit):
        dpt.cli.main(line.split())
dpt.commands.load_recipe("river")
assert "torch" not in sys.modules
"""
    listed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"six_arms" in listed.stdout
    assert b"mbie_eb" in listed.stdout


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name}
    sources = {
        os.path.relpath(path, ROOT)
        for package in ("dpt", "data_gen", "baselines")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".yaml", ".jinja", ".json")
    }
    sources |= {
        f"dpt/checkpoints/{name}/{path.name}"
        for name in (*NAMED, *AB_TESTS.values())
        for path in (ROOT / "experiments/checkpoints" / name).iterdir()
    }
    assert packed == sources
