"""The README's tables, from the figures that each suite keeps."""

import json
from pathlib import Path

from data_gen.io.storage import write_json
from dpt.evaluation.summary import Summary
from dpt.reporting.table import with_error
from experiments.pages import fill, markdown_table
from experiments.regret.plan import SUITES

RESULTS = Path(__file__).parent / "results"
# For each pretrained DPT: the exact posterior sampler, the generic one, and the optimist.
PRETRAINED = {
    "gaussian_bandit": ("thompson", None, "ucb_tuned"),
    "bernoulli_bandit": ("thompson", None, "ucb_tuned"),
    "river": ("psrl_true_prior", "psrl", "mbie_eb"),
    "random_mdp_50": ("psrl", None, "mbie_eb"),
    "frozen_lake": (None, "psrl", "mbie_eb"),
}
# The README's figure, of `river`.
DRAWN = ("dpt", "psrl_true_prior", "greedy_true_prior", "psrl", "mbie_eb")
FINETUNED = [
    ("two_arms", "finetuned"),
    ("gaussian_bandit", "finetuned"),
    ("dark_room", "finetuned"),
    *(
        (suite, label)
        for suite in ("river", "random_mdp_10", "random_mdp_100")
        for label in ("finetuned", "finetuned_each_step")
    ),
    *((suite, "tabular") for suite in ("riverswim", "four_codes", "six_arms")),
]


def keep(name: str, agents: Summary) -> None:
    write_json(RESULTS / f"{name}.json", agents)


def read(name: str) -> Summary:
    return json.loads((RESULTS / f"{name}.json").read_text())


def publish() -> None:
    rows = []
    for name, classics in PRETRAINED.items():
        agents = read(name)
        shown = [_regret(agents, label) for label in ("dpt", *classics, "dpt_tuned")]
        rows.append([SUITES[name].title, *shown, *_verdict(agents, "dpt_tuned")])
    header = ["Family", "DPT", "Thompson or PSRL, true prior", "PSRL, generic prior"]
    header += [
        "UCB or MBIE-EB, tuned",
        "DPT, temperature tuned",
        "Best baseline",
        "Tuned DPT is",
    ]
    fill("README.md", "pretrained", markdown_table(header, rows))

    rows = []
    for name, label in FINETUNED:
        agents, tuned = read(name), f"{label}_tuned"
        case = SUITES[name].title + ", learning at each step" * label.endswith("each_step")
        network = "`tabular`: " * (label == "tabular") + agents[label]["network"]
        rows.append([case, network, _regret(agents, tuned), *_verdict(agents, tuned)])
    header = ["Case", "Model", "Its regret", "Best baseline", "The model is"]
    fill("README.md", "finetuned", markdown_table(header, rows))


def _regret(agents: Summary, label: str | None) -> str:
    return with_error(agents[label]["regret"]) if label else ""


def _verdict(agents: Summary, label: str) -> list[str]:
    rival, lead = agents[label]["rival"], agents[label]["lead"]
    verdict = "better" if lead["mean"] > 0 else "**worse**"
    tied = abs(lead["mean"]) < 2 * lead["stderr"]
    return [f"{_regret(agents, rival)} `{rival}`", "tied" if tied else verdict]
