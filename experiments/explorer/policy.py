"""What two models would pull as one bandit's evidence arrives, beside two exact rules."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from baselines.bandit.gittins import Gittins
from baselines.protocol import Transition
from baselines.tally import Tally
from data_gen.history import History
from data_gen.labels.teacher import TeacherLabels
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit, bandits
from dpt.agents.model_agent import ModelAgent
from dpt.model.checkpoint import load_model
from dpt.reporting.styles import COLOURS, MODEL_COLOUR

MEANS = np.array([0.7, 0.6, 0.5, 0.3, 0.1])


def draw(pretrained: Path, finetuned: Path, path: Path) -> None:
    """The pretrained model plays, and the others watch the same history."""
    problem, rng = BernoulliBandit().problem(), np.random.default_rng(0)
    player, *watchers = (
        ModelAgent(load_model(f), problem, 1, rng) for f in (pretrained, pretrained, finetuned)
    )
    views = [
        TeacherLabels(a, problem, 1) for a in (*watchers, Gittins().build(problem, 1, rng))
    ]
    history, tally = (
        History.blank(1, problem.spaces, problem.steps),
        Tally.empty(1, 1, len(MEANS)),
    )
    posterior = []

    def infer(time: int, transition: Transition) -> None:
        posterior.append(problem.prior.best_arm(tally)[0])
        transition.add_to(tally)

    recorders = [history.record, infer, *(view.record for view in views)]
    rollout(bandits(MEANS[None], "bernoulli"), player, problem, rng, recorders)

    titles = "Exact P(best arm)", "Pretrained DPT", "Fine-tuned DPT", "Gittins choice"
    policies = np.array(posterior), *(view.labels[0] for view in views)
    figure = Figure(figsize=(9, 7), layout="constrained")
    top, *panels = figure.subplots(5, sharex=True, sharey=True)
    for reward, marker, colour in ((1, "o", COLOURS[0]), (0, "x", MODEL_COLOUR)):
        (pulls,) = np.nonzero(history.reward[0] == reward)
        style = {"marker": marker, "color": colour, "s": 16, "label": f"Paid {reward}"}
        top.scatter(pulls, history.action[0, pulls], **style)
    top.set_title("The history that all four read", loc="left")
    top.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for axes, title, policy in zip(panels, titles, policies, strict=True):
        image = axes.imshow(policy.T, aspect="auto", cmap="Blues", vmin=0, vmax=1)
        axes.set_title(title, loc="left")
    top.set_yticks(range(len(MEANS)), MEANS)
    panels[-1].set_xlabel("Earlier pulls, of 100")
    figure.supylabel("Arm, by its true mean")
    figure.colorbar(image, ax=panels, label="Probability of the next pull", shrink=0.6)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
