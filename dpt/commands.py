"""The commands, as functions. Each checks its input before any long work.

Repeating a call continues it. Slow imports wait until the checks have passed.
"""

from collections.abc import Sequence
from pathlib import Path

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.collect import Collector, Source
from data_gen.dataset import check_shards, read_manifest
from data_gen.generate import write_dataset
from data_gen.storage import check_output, claim_output, first_difference
from dpt.config.loading import load_recipe
from dpt.config.recipe import Recipe
from dpt.evaluation.results import RESULTS, Results
from dpt.evaluation.summary import Summary
from dpt.model.folder import RECORD, RESUME, read_record

__all__ = ["evaluate", "generate", "load_recipe", "report", "run", "train"]


def run(recipe: Recipe, out: str | Path) -> Summary:
    """Generate, train and evaluate, into `out/data`, `out/model` and `out/eval`."""
    out, settings = Path(out), recipe.settings("data", "model", "train", "eval")
    _require_model_support(recipe)
    _source(recipe)
    check_output(out, "run", settings)
    _check_environment(recipe)
    with claim_output(out, "run", settings):
        generate(recipe, out / "data")
        train(recipe, out / "data", out / "model")
        return evaluate(recipe, out / "eval", out / "model")


def generate(recipe: Recipe, out: str | Path) -> None:
    """Roll out the recipe's collectors, and write their labelled histories."""
    tasks, settings = recipe.data.tasks, recipe.settings("data")
    write_dataset(Path(out), _source(recipe), tasks, recipe.seed, settings, recipe.workers)


def train(recipe: Recipe, data: str | Path, out: str | Path) -> None:
    """Pretrain a model on a dataset of the recipe's task."""
    data, out = Path(data), Path(out)
    _require_model_support(recipe)
    manifest, settings = read_manifest(data), recipe.settings("model", "train")
    made_with = manifest["settings"]
    if difference := first_difference(made_with["task"], settings["task"], "task"):
        raise InputError(
            f"dataset {data} was made for {made_with['task']['family']} "
            f"({Spaces.from_json(manifest['spaces'])}), and does not fit {recipe.family} "
            f"({recipe.data_problem.spaces}): {difference}"
        )
    check_shards(data)
    # The checkpoint records how its data was really made, whatever this recipe says.
    settings |= {"data": made_with["data"], "agents": made_with["agents"]}
    identity = settings | {"data_seed": made_with["seed"]}
    check_output(out, "train", identity)
    _check_environment(recipe)
    with claim_output(out, "train", identity):
        if (
            (out / RESUME).exists()
            or not (out / RECORD).exists()
            or not read_record(out).finished
        ):
            from dpt.training.trainer import pretrain

            pretrain(recipe, data, out, settings)


def evaluate(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Tune the baselines, run them and the model on the same tasks, and report.

    Returns the content of `summary.json`.
    """
    out, identity, record = Path(out), recipe.settings("eval"), None
    if model is not None:
        _require_model_support(recipe)
        record = read_record(Path(model))
        record.check_fit(recipe.eval_problem.spaces, recipe.family)
        identity["checkpoint"] = record.fingerprint
    elif not recipe.eval.agents:
        raise InputError("nothing to evaluate: eval.agents is empty and there is no --model")
    check_output(out, "eval", identity)
    _check_environment(recipe)

    from dpt.evaluation.comparison import compare
    from dpt.evaluation.report import write_report

    with claim_output(out, "eval", identity):
        if not (out / RESULTS).exists():
            compare(recipe, record, out)
        return write_report(Results.read(out), out)


def report(folders: Sequence[str | Path], out: str | Path) -> Summary:
    """Rebuild one evaluation's report, or merge several of the same task into one."""
    # A `run` folder stands for its evaluation.
    sources = [f / "eval" if (f / "eval").is_dir() else f for f in map(Path, folders)]
    results, out = Results.merge([Results.read(source) for source in sources]), Path(out)

    from dpt.evaluation.report import write_report

    if {source.resolve() for source in sources} == {out.resolve()}:
        return write_report(results, out)
    with claim_output(out, "report", {"results": results.fingerprint()}):
        results.write(out)
        return write_report(results, out)


def _source(recipe: Recipe) -> Source:
    collectors = []
    for label, weight in sorted(recipe.data.collectors.items()):
        candidates = recipe.agents[label].candidates
        collectors += [Collector(label, weight / len(candidates), c.build) for c in candidates]
    data = recipe.data
    return Source(
        recipe.task, recipe.data_problem, tuple(collectors), data.labels, data.contexts
    )


def _require_model_support(recipe: Recipe) -> None:
    if not recipe.task.plain_tabular:
        raise InputError(
            f"the model cannot read the contexts or concurrent actors of {recipe.family}; "
            f"`dpt eval {recipe.family} --out DIR` compares the baselines"
        )


def _check_environment(recipe: Recipe) -> None:
    from dpt.tracking import wandb_mode

    wandb_mode()
    if recipe.device == "cuda":
        from dpt.model.tensors import choose_device

        choose_device(recipe.device)
