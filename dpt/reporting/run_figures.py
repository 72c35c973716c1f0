"""A recorded run: where the agent went, what it chose and what it earned."""

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.figure import FigureBase

from baselines.protocol import Spaces
from dpt.evaluation.recording import Trajectory
from dpt.reporting.panels import (
    BLUE,
    ORANGE,
    Cells,
    NotebookFigure,
    heat_map,
    new_figure,
    on_grid,
    whole_ticks,
)

# A longer run is drawn in bins of several steps.
MOST_BINS = 250
# More states or actions than this share rows, so that none is thinner than a pixel.
MOST_ROWS = 100
# The components of a vector that are drawn: the first that vary.
MOST_COMPONENTS = 6
# The most steps of one path on a grid.
PATH_STEPS = 100

# The steps at which the bins start, counted from zero, and then the run's length.
Edges = Int[np.ndarray, " bin+1"]


def run_figure(
    steps: Trajectory, spaces: Spaces, cells: Cells | None, first_reward: int | None, title: str
) -> NotebookFigure:
    """Draw the paths on the grid, if there is one, above panels that share the steps."""
    edges = _bin_edges(steps, spaces)
    components = _varying_components(steps) if spaces.observation_kind == "vector" else []
    heights = {f"state_{n}": 0.8 for n in components}
    if spaces.observation_kind == "index" and spaces.states > 1 and cells is None:
        heights["state"] = 1.8
    heights |= {"action": 1.3, "reward": 1.3}
    if not np.isnan(steps.gap).any():
        heights["regret"] = 1.3

    height = sum(heights.values()) + 1
    maps_height = 0 if cells is None else 3
    figure = new_figure(title, height + maps_height)
    timeline: FigureBase = figure
    if cells is not None:
        maps, timeline = figure.subfigures(2, height_ratios=[maps_height, height])
        _draw_maps(maps, steps, spaces, cells, first_reward)
    column = timeline.subplots(len(heights), sharex=True, height_ratios=[*heights.values()])
    panels = dict(zip(heights, column, strict=True))

    for n in components:
        _draw_series(panels[f"state_{n}"], steps.state[:, n], edges, f"state_{n}")
    if "state" in panels:
        _draw_shares(panels["state"], steps.state, spaces.states, edges, "State")
    shares = _draw_shares(panels["action"], steps.action, spaces.actions, edges, "Action")
    _draw_series(panels["reward"], steps.reward, edges, "Reward")
    if "regret" in panels:
        regret = np.append(0, steps.gap.cumsum()) / (spaces.actors or 1)
        panels["regret"].plot(edges + 0.5, regret[edges], color=BLUE)
        panels["regret"].set(ylabel="Cumulative\nregret", ylim=(0, None))

    label = "Step"
    if len(edges) - 1 < len(steps):
        size = len(steps) / (len(edges) - 1)
        label += f", in bins of about {size:,.0f}. Lines are means, and bands are ranges."
        where = [panels[name] for name in ("state", "action") if name in panels]
        timeline.colorbar(
            shares, ax=where, label="Share of bin", pad=0.01, aspect=10 * len(where)
        )
    column[-1].set(xlabel=label, xlim=(0.5, len(steps) + 0.5))
    if first_reward:
        for axes in column:
            axes.axvline(first_reward, color=ORANGE, linestyle="--", clip_on=False, zorder=3)
    found = f"First reward at step {first_reward:,}" if first_reward else "Reward never found"
    column[0].set_title(found, loc="left", color=ORANGE, fontsize="medium")
    timeline.align_ylabels(column)
    return figure


def _bin_edges(steps: Trajectory, spaces: Spaces) -> Edges:
    """Bins hold whole episodes where they can, since parts of them would show as stripes."""
    count = len(steps)
    starts = np.flatnonzero(steps.episode_time == 0)
    if count <= 4 * MOST_BINS and (count <= MOST_BINS or spaces.horizon != 1):
        return np.arange(count + 1)
    if len(starts) < MOST_BINS / 10:
        starts = np.arange(count)
    return np.append(starts[:: -(-len(starts) // MOST_BINS)], count)


def _varying_components(steps: Trajectory) -> list[int]:
    varies = (steps.state != steps.state[0]).any(axis=0)
    return np.flatnonzero(varies)[:MOST_COMPONENTS].tolist()


def _draw_shares(
    axes: Axes, chosen: Int[np.ndarray, " step"], choices: int, edges: Edges, label: str
) -> QuadMesh:
    """Draw the share of each bin's steps that had each state, or each action."""
    rows = np.append(np.arange(0, choices, -(-choices // MOST_ROWS)), choices)
    counts, _, _ = np.histogram2d(chosen, np.arange(len(chosen)), [rows, edges])
    # The root keeps a rare visit visible.
    norm = PowerNorm(0.5, vmin=0, vmax=1)
    shares = counts / np.diff(edges)
    mesh = axes.pcolormesh(edges + 0.5, rows - 0.5, shares, cmap="Blues", norm=norm)
    axes.set_ylabel(label)
    whole_ticks(axes)
    return mesh


def _draw_series(
    axes: Axes, values: Float[np.ndarray, " step"], edges: Edges, label: str
) -> None:
    """Draw each bin's mean, within its range."""
    values = values.astype(float)
    starts = edges[:-1]
    means = np.add.reduceat(values, starts) / np.diff(edges)
    least = np.minimum.reduceat(values, starts)
    most = np.maximum.reduceat(values, starts)
    axes.stairs(most, edges + 0.5, baseline=least, fill=True, color=BLUE, alpha=0.15)
    axes.stairs(means, edges + 0.5, baseline=None, color=BLUE)
    axes.use_sticky_edges = False
    axes.set_ylabel(label)


def _draw_maps(
    figure: FigureBase,
    steps: Trajectory,
    spaces: Spaces,
    cells: Cells,
    first_reward: int | None,
) -> None:
    paths = _paths(steps, spaces, first_reward)
    overall, *others = figure.subplots(1, 1 + len(paths), squeeze=False)[0]
    # An episode's last cell was visited too, although nothing was chosen there.
    is_last = np.append(steps.episode_time[1:] == 0, True)
    visited = np.append(steps.state, steps.next_state[is_last])
    visits = on_grid(np.bincount(visited, minlength=len(cells)), cells, np.add)
    floor = np.where(np.isnan(visits), np.nan, 0)
    for axes in (overall, *others):
        heat_map(axes, floor, "Greys", aspect="equal", vmin=0, vmax=1)
    norm = LogNorm(0.5, max(np.nanmax(visits), 10))
    image = overall.imshow(np.ma.masked_equal(visits, 0), cmap="Blues", norm=norm)
    figure.colorbar(image, ax=overall, shrink=0.7)
    overall.set_title("Visits in the whole run", fontsize="medium")

    for axes, (name, taken) in zip(others, paths.items(), strict=True):
        _draw_path(axes, cells[np.append(steps.state[taken], steps.next_state[taken[-1]])])
        axes.set_title(name, fontsize="medium")
        if first_reward and first_reward - 1 in taken:
            row, column = cells[steps.state[first_reward - 1]]
            axes.plot(column, row, "*", color=ORANGE, markersize=15)


def _paths(
    steps: Trajectory, spaces: Spaces, first_reward: int | None
) -> dict[str, Int[np.ndarray, " step"]]:
    """Choose the steps at the start, at the first reward and at the end, by their titles."""
    marks = [0, first_reward - 1, len(steps) - 1] if first_reward else [0, len(steps) - 1]
    episode = steps.episode
    paths = {}
    for mark in marks:
        taken = np.flatnonzero(episode == episode[mark])
        name = f"Episode {episode[mark]:,}"
        if len(taken) > PATH_STEPS or not spaces.horizon:
            start = max(mark + 1 - PATH_STEPS, taken[0])
            taken = taken[taken >= start][:PATH_STEPS]
            name = f"Steps {taken[0] + 1:,} to {taken[-1] + 1:,}"
        paths[name] = taken
    return paths


def _draw_path(axes: Axes, path: Int[np.ndarray, "step 2"]) -> None:
    """A circle marks its start and a square its end."""
    path = path[path[:, 0] >= 0]
    # It drifts across each cell with time, so that a second passage does not hide the first.
    rows, columns = path.T + np.linspace(-0.25, 0.25, len(path))
    axes.plot(columns, rows, color=BLUE, linewidth=1)
    axes.plot(columns[0], rows[0], "o", color=BLUE, markerfacecolor="white")
    axes.plot(columns[-1], rows[-1], "s", color=BLUE)
