"""Regret and return over time, over tasks, and against the size of a context."""

import io
import math
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dpt.config.agents import MODEL, TUNED_MODEL
from dpt.evaluation.results import Results
from dpt.evaluation.statistics import Clusters, standard_error
from dpt.evaluation.summary import Summary, cases_of, has_regret, pooled
from dpt.reporting.table import length_unit, ranking, title, with_error

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL_COLOUR = "#D55E00"
COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MODELS, MOST_BASELINES = (MODEL, TUNED_MODEL), 10

# Draws on the axes, and returns its lines by their labels.
Plot = Callable[[Axes, Results, Summary], dict[str, Line2D]]


def figures(cases: Sequence[Results], summary: Summary) -> dict[str, dict[str, bytes]]:
    """Return the figures that apply, by name and format. A study has a panel per case."""
    first = cases_of(summary)[0]
    plots: dict[str, Plot] = {}
    if has_regret(first):
        plots |= {"regret": _regret, "tail": _tail}
    if any(agent["last_return"] for agent in first["agents"].values()) or not plots:
        plots["returns"] = _returns
    if study := summary.get("study"):
        plots = {study: _by_size if study == "offline" else next(iter(plots.values()))}
    return {name: _draw(plot, cases, cases_of(summary)) for name, plot in plots.items()}


def _regret(axes: Axes, results: Results, summary: Summary) -> dict[str, Line2D]:
    episodes, lines = [0, *results.protocol["curve_episodes"]], {}
    for name in _shown(summary):
        scores = pooled(results.by_agent()[name])
        curve = np.pad(scores.curve, ((0, 0), (1, 0)))
        label = f"{name}: {with_error(summary['agents'][name]['regret'])}"
        lines[label] = band(axes, episodes, curve, _styles(summary)[name], scores.cluster)
    # Far worse agents would flatten the others, so they may leave the frame.
    totals = [agent["regret"]["mean"] for agent in summary["agents"].values()]
    top = max(total for total in totals if total <= 3 * np.median(totals)) or max(totals) or 1
    axes.set(xlabel=length_unit(summary).capitalize(), ylabel="Cumulative regret")
    axes.set(xlim=(0, episodes[-1]), ylim=(0, 1.08 * top))
    return lines


def _returns(axes: Axes, results: Results, summary: Summary) -> dict[str, Line2D]:
    episodes, styles = results.protocol["curve_episodes"], _styles(summary)
    axes.set(xlabel="Pull" if length_unit(summary) == "pulls" else "Episode", ylabel="Return")
    axes.locator_params(axis="x", integer=True)
    scores = {name: pooled(results.by_agent()[name]) for name in _shown(summary)}
    return {
        name: band(axes, episodes, each.episode_returns, styles[name], each.cluster)
        for name, each in scores.items()
    }


def _by_size(axes: Axes, results: Results, summary: Summary) -> dict[str, Line2D]:
    sizes, lines, unit = summary["sizes"], {}, length_unit(summary)
    for name in _shown(summary):
        scores, style = pooled(results.by_agent()[name]), _styles(summary)[name]
        values = scores.curve if unit == "pulls" else scores.episode_returns
        lines[name] = band(
            axes, sizes, values, style | {"marker": "o", "markersize": 3}, scores.cluster
        )
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_xticks(sizes, list(map(str, sizes)))
    axes.set(xlabel=f"{unit.capitalize()} of context", ylim=(0, None))
    axes.set(ylabel="Suboptimality" if unit == "pulls" else "Return")
    return lines


def _tail(axes: Axes, results: Results, summary: Summary) -> dict[str, Line2D]:
    styles, lines = _styles(summary), {}
    for name in _shown(summary):
        regret = np.sort(np.concatenate([e.scores.regret for e in results.by_agent()[name]]))
        share = 1 - np.arange(len(regret)) / len(regret)
        (lines[name],) = axes.step(regret, share, **styles[name])
    axes.axhline(0.05, color="grey", linewidth=0.8, linestyle=":")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set(xlabel="Total regret", ylabel="Share of tasks with at least this regret")
    axes.set(yscale="log", xlim=(0, None))
    return lines


def band(
    axes: Axes,
    x: Sequence[int],
    values: Float[np.ndarray, "task point"],
    style: dict[str, Any],
    clusters: Clusters = None,
) -> Line2D:
    """Draw the mean over tasks, within one standard error."""
    mean, error = values.mean(axis=0), standard_error(values, clusters)
    axes.fill_between(
        x, mean - error, mean + error, color=style["color"], alpha=0.2, linewidth=0
    )
    return axes.plot(x, mean, **style)[0]


def _shown(summary: Summary) -> list[str]:
    """A long table's figures keep to the models and the best baselines."""
    best = [name for name in ranking(summary) if name not in MODELS][:MOST_BASELINES]
    return [name for name in ranking(summary) if name in (*MODELS, *best)]


def _styles(summary: Summary) -> dict[str, dict[str, Any]]:
    baselines = [n for n in summary["agents"] if n in _shown(summary) and n not in MODELS]
    dashes = cycle(("--", "-.", ":"))
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, "linestyle": dash, "linewidth": 1.6}
        for name, colour, dash in zip(baselines, cycle(COLOURS), dashes)
    }
    # Beneath the others, so that a baseline it matches still shows.
    model = {"color": MODEL_COLOUR, "linewidth": 2.6, "zorder": 1.9}
    return styles | {MODEL: model, TUNED_MODEL: model | {"linewidth": 1.2}}


def _draw(
    plot: Plot, cases: Sequence[Results], summaries: Sequence[Summary]
) -> dict[str, bytes]:
    columns, rows = min(len(cases), 2), math.ceil(len(cases) / 2)
    size = (8.5, 4.2) if columns == 1 else (13, 3.4 * rows)
    figure = Figure(figsize=size, layout="constrained")
    for index, (results, summary) in enumerate(zip(cases, summaries, strict=True)):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(summary.get("case", title(summary)), loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        lines = plot(axes, results, summary)
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
        for text in axes.legend(
            lines.values(), lines.keys(), frameon=False, **place
        ).get_texts():
            text.set_parse_math(False)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=130 if columns == 1 else 100)
    # The layout is done. Journals refuse the default Type 3 fonts.
    figure.set_layout_engine("none")
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
