"""Regret and return over time, over tasks, and against the size of a context."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from dpt.evaluation.curves import Band, Curves
from dpt.evaluation.summary import Summary, cases_of, has_regret, reference_of
from dpt.reporting.styles import BLACK, MODEL_COLOUR, Style, distinct_styles, proper_names
from dpt.reporting.table import (
    length_unit,
    main_statistic,
    models_of,
    ranking,
    title,
    with_error,
)

MOST_BASELINES = 10

# Draws on the axes, and returns its lines by agent.
Plot = Callable[[Axes, Curves, Summary], dict[str, Line2D]]


def figures(curves: Sequence[Curves], summary: Summary) -> dict[str, dict[str, bytes]]:
    """Return the figures that apply, by name and format. A study has a panel per case."""
    # Every agent of a case may have been left out.
    cases = [case for case in cases_of(summary) if case["agents"]]
    curves = [case for case in curves if case.agents]
    if not cases:
        return {}
    plots: dict[str, Plot] = {"regret": _regret, "tail": _tail} if has_regret(cases[0]) else {}
    if any(agent["last_return"] for agent in cases[0]["agents"].values()) or not plots:
        plots["returns"] = _returns
    first = next(iter(plots.values()))
    if study := summary.get("study"):
        plots = {study: _by_size if study == "offline" else first}
    if "varied" in summary:
        return {"compare": _saved(_comparison(first, curves[0], summary))}
    drawn = {name: _panels(plot, curves, cases) for name, plot in plots.items()}
    if "batches" in summary:
        drawn["fit"] = _fit(summary["batches"]["check"])
    return {name: _saved(figure) for name, figure in drawn.items()}


def band(axes: Axes, x: Sequence[int], values: Band, options: Style) -> Line2D:
    """Draw a mean, within one standard error."""
    low = values.mean - values.stderr
    high = values.mean + values.stderr
    axes.fill_between(x, low, high, color=options["color"], alpha=0.2, linewidth=0)
    return axes.plot(x, values.mean, **options)[0]


def _regret(axes: Axes, curves: Curves, summary: Summary) -> dict[str, Line2D]:
    episodes = [0, *curves.points]
    lines = {}
    for name, options in _styles(summary).items():
        from_zero = Band(*(np.pad(part, (1, 0)) for part in curves.agents[name].regret))
        lines[name] = band(axes, episodes, from_zero, options)
    # Far worse agents would flatten the others, so they may leave the frame.
    totals = [summary["agents"][name]["regret"]["mean"] for name in lines]
    framed = [total for total in totals if total <= 3 * np.median(totals)]
    # But the methods under comparison are what the reader came to see.
    if "varied" in summary:
        framed += [summary["agents"][name]["regret"]["mean"] for name in models_of(summary)]
    top = max(framed) or max(totals) or 1
    axes.set(xlabel=length_unit(summary).capitalize(), ylabel="Cumulative regret")
    axes.set(xlim=(0, episodes[-1]), ylim=(0, 1.08 * top))
    axes.locator_params(axis="x", integer=True)
    return lines


def _returns(axes: Axes, curves: Curves, summary: Summary) -> dict[str, Line2D]:
    axes.set(xlabel="Pull" if length_unit(summary) == "pulls" else "Episode", ylabel="Return")
    axes.locator_params(axis="x", integer=True)
    return {
        name: band(axes, curves.points, curves.agents[name].returns, options)
        for name, options in _styles(summary).items()
    }


def _by_size(axes: Axes, curves: Curves, summary: Summary) -> dict[str, Line2D]:
    sizes = curves.points
    lines = {}
    unit = length_unit(summary)
    for name, options in _styles(summary).items():
        values = curves.agents[name].regret if unit == "pulls" else curves.agents[name].returns
        lines[name] = band(axes, sizes, values, {"marker": "o", "markersize": 3} | options)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_xticks(sizes, list(map(str, sizes)))
    axes.set(xlabel=f"{unit.capitalize()} of context", ylim=(0, None))
    axes.set(ylabel="Suboptimality" if unit == "pulls" else "Return")
    return lines


def _tail(axes: Axes, curves: Curves, summary: Summary) -> dict[str, Line2D]:
    lines = {}
    for name, options in _styles(summary).items():
        totals = curves.agents[name].totals
        share = 1 - np.arange(len(totals)) / len(totals)
        (lines[name],) = axes.step(totals, share, **options)
    shown = [curves.agents[name].totals for name in lines]
    least = min(totals[0] for totals in shown)
    most = max(totals[-1] for totals in shown)
    # The axis is logarithmic only where the worst task would squeeze an agent's usual ones.
    usual = min((m for m in map(np.median, shown) if m > 1e-9 * most), default=most)
    if most > 20 * usual:
        if least > usual / 10:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(usual)))
        axes.xaxis.set_major_formatter("{x:,g}")
    axes.axhline(0.05, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xlabel="Total regret", ylabel="Share of tasks with at least this regret")
    axes.set(yscale="log", xmargin=0.02)
    return lines


def _differences(axes: Axes, summary: Summary) -> None:
    """Draw each model's paired interval, the best on top."""
    total = main_statistic(summary)
    labels = proper_names(summary)
    styles = _styles(summary)
    names = [n for n in styles if n in models_of(summary)]
    key = f"{total}_minus_dpt"
    for row, name in enumerate(names):
        agent = summary["agents"][name]
        options = styles[name]
        if key in agent["interval"]:
            bounds = agent["interval"][key]
            axes.hlines(row, *bounds, color=options["color"], linewidth=options["linewidth"])
        mean = agent[key]["mean"] if agent.get(key) else 0
        axes.plot(mean, row, color=options["color"], marker="o")
    axes.axvline(0, color="grey", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(names)), [labels[name] for name in names], parse_math=False)
    reference = labels[reference_of(summary)]
    axes.set_xlabel(f"{total.capitalize()} minus {reference}, 95%", parse_math=False)
    axes.set(ylim=(len(names) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)


def _styles(summary: Summary) -> dict[str, Style]:
    """Return those to draw, in rank. A long table's figures keep to the best baselines."""
    models = models_of(summary)
    baselines = [name for name in ranking(summary) if name not in models]
    # An even split is what an A/B test would otherwise do.
    drawn = {*models, *baselines[:MOST_BASELINES], "even"}
    styles = distinct_styles({n: agent for n, agent in summary["agents"].items() if n in drawn})
    return {name: styles[name] for name in ranking(summary) if name in drawn}


def _panel(axes: Axes, plot: Plot, curves: Curves, summary: Summary) -> None:
    axes.set_title(summary.get("case", title(summary)), loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    lines = plot(axes, curves, summary)
    labels = proper_names(summary)
    if plot is _regret:
        for name in lines:
            labels[name] += f": {with_error(summary['agents'][name]['regret'])}"
    legend = axes.legend(
        lines.values(),
        [labels[name] for name in lines],
        frameon=False,
        fontsize="medium" if len(lines) < 14 else "small",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        handlelength=3.2,
    )
    for text in legend.texts:
        text.set_parse_math(False)


def _panels(plot: Plot, curves: Sequence[Curves], summaries: Sequence[Summary]) -> Figure:
    columns = min(len(curves), 2)
    rows = math.ceil(len(curves) / 2)
    # Each panel is at least as tall as its legend.
    height = max(4.2 if columns == 1 else 3.4, 0.2 * len(_styles(summaries[0])) + 0.6)
    size = (9, height) if columns == 1 else (15, height * rows)
    figure = Figure(figsize=size, dpi=130 if columns == 1 else 100, layout="constrained")
    for index, case in enumerate(zip(curves, summaries, strict=True)):
        _panel(figure.add_subplot(rows, columns, index + 1), plot, *case)
    return figure


def _comparison(plot: Plot, curves: Curves, summary: Summary) -> Figure:
    height = max(4.2, 0.2 * len(_styles(summary)) + 0.6)
    figure = Figure(figsize=(13, height), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    _differences(left, summary)
    left.set_title(", ".join(summary["varied"]), loc="left", parse_math=False)
    _panel(right, plot, curves, summary)
    return figure


def _fit(checks: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(11, 3.6), dpi=130, layout="constrained")
    panels = figure.subplots(1, len(checks), sharey=True)
    for axes, (name, check) in zip(panels, checks.items(), strict=True):
        shares = np.arange(1, 100) / 100
        axes.plot(check["held_out"], shares, color=BLACK, label="Held out")
        axes.plot(
            check["simulated"], shares, color=MODEL_COLOUR, linestyle="--", label="Simulated"
        )
        axes.set(xlabel=name, ylim=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("Share of tests at or below")
    panels[0].legend(frameon=False, loc="lower right")
    return figure


def _saved(figure: Figure) -> dict[str, bytes]:
    png = io.BytesIO()
    pdf = io.BytesIO()
    # Lay it out once. With any layout engine, even "none", saving would draw it twice.
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png")
    # Journals refuse the default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
