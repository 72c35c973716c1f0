"""Regret over time, and its distribution over tasks."""

import io
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dpt.config.agents import MODEL
from dpt.evaluation.results import Results
from dpt.evaluation.summary import Summary, pooled
from dpt.evaluation.table import length_unit, ranking, title, with_error

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL_COLOUR = "#D55E00"
COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


def regret_figure(results: Results, summary: Summary) -> bytes:
    axes, styles, lines = _axes(summary), _styles(summary), {}
    episodes = [0, *results.protocol["curve_episodes"]]
    for name in ranking(summary):
        curve = np.pad(pooled(results.by_agent()[name]).curve, ((0, 0), (1, 0)))
        mean, error = curve.mean(axis=0), curve.std(axis=0, ddof=1) / np.sqrt(len(curve))
        label = f"{name}: {with_error(summary['agents'][name]['regret'])}"
        (lines[label],) = axes.plot(episodes, mean, **styles[name])
        band = {"color": styles[name]["color"], "alpha": 0.2, "linewidth": 0}
        axes.fill_between(episodes, mean - error, mean + error, **band)
    # Far worse agents would flatten the others, so they may leave the frame.
    totals = [agent["regret"]["mean"] for agent in summary["agents"].values()]
    top = max(total for total in totals if total <= 3 * np.median(totals)) or max(totals) or 1
    axes.set(xlabel=length_unit(summary).capitalize(), ylabel="Cumulative regret")
    axes.set(xlim=(0, episodes[-1]), ylim=(0, 1.08 * top))
    return _png(axes, lines)


def tail_figure(results: Results, summary: Summary) -> bytes:
    axes, styles, lines = _axes(summary), _styles(summary), {}
    for name in ranking(summary):
        regret = np.sort(np.concatenate([e.scores.regret for e in results.by_agent()[name]]))
        share = 1 - np.arange(len(regret)) / len(regret)
        (lines[name],) = axes.step(regret, share, **styles[name])
    axes.axhline(0.05, color="grey", linewidth=0.8, linestyle=":")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set(xlabel="Total regret", ylabel="Share of tasks with at least this regret")
    axes.set(yscale="log", xlim=(0, None))
    return _png(axes, lines)


def _styles(summary: Summary) -> dict[str, dict[str, Any]]:
    baselines = [name for name in summary["agents"] if name != MODEL]
    dashes = cycle(("--", "-.", ":"))
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, "linestyle": dash, "linewidth": 1.6}
        for name, colour, dash in zip(baselines, cycle(COLOURS), dashes)
    }
    # Beneath the others, so that a baseline it matches still shows.
    return styles | {MODEL: {"color": MODEL_COLOUR, "linewidth": 2.6, "zorder": 1.9}}


def _axes(summary: Summary) -> Axes:
    axes = Figure(figsize=(8.5, 4.2), layout="constrained").subplots()
    axes.set_title(title(summary), loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _png(axes: Axes, lines: dict[str, Line2D]) -> bytes:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    legend = axes.legend(lines.values(), lines.keys(), frameon=False, **place)
    for text in legend.get_texts():
        text.set_parse_math(False)
    buffer = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()
