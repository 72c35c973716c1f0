"""A recorded run: where the agent went, what it chose and what it earned."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import ListedColormap, PowerNorm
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
    split,
    whole_ticks,
)

# A longer run is drawn in bins of several steps.
MOST_BINS = 250
FEWEST_BINS = 20
# More states or actions than this share rows, so that none is thinner than a pixel.
MOST_ROWS = 100
# A longer vector is drawn as one heat map, and not as a panel for each component.
MOST_COMPONENTS = 6
# The most steps of one path.
PATH_STEPS = 100
STAR: dict[str, Any] = {"marker": "*", "color": ORANGE, "markersize": 14}

# The steps at which the bins start, counted from zero, and then the run's length.
Edges = Int[np.ndarray, " bin+1"]
# The steps of some stretches of the run, counted from zero, by their titles.
Paths = dict[str, Int[np.ndarray, " step"]]


def run_figure(
    steps: Trajectory, spaces: Spaces, cells: Cells | None, first_reward: int | None, title: str
) -> NotebookFigure:
    """Draw a few paths through the states, above the whole run."""
    has_states = spaces.observation_kind == "index" and spaces.states > 1
    heights = {}
    if has_states and cells is None:
        heights["state"] = 1.8
    if spaces.observation_kind == "vector":
        size = steps.state.shape[1]
        each = {f"state_{n}": 0.8 for n in range(size)}
        heights |= each if size <= MOST_COMPONENTS else {"vector": 2.4}
    heights |= {"action": 1.3, "reward": 1.3}
    if not np.isnan(steps.gap).any():
        heights["regret"] = 1.3
    height = sum(heights.values()) + 1

    # Contexts lead nowhere, and concurrent actors have a path each.
    has_paths = has_states and spaces.horizon != 1 and not spaces.actors
    paths_height = 0.0
    if has_paths:
        paths_height = 1.9 if cells is None else 3.0
    figure = new_figure(title, height + paths_height)
    lower: FigureBase = figure
    if has_paths:
        upper, lower = split(figure, paths_height, height)
        paths = _paths(steps, spaces, first_reward)
        if cells is None:
            _draw_close_ups(upper, steps, spaces, paths, first_reward)
        else:
            _draw_maps(upper, steps, cells, paths, first_reward)
    _draw_timeline(lower, steps, spaces, heights, first_reward)
    return figure


def _draw_timeline(
    figure: FigureBase,
    steps: Trajectory,
    spaces: Spaces,
    heights: dict[str, float],
    first_reward: int | None,
) -> None:
    """Draw the panels that `heights` names, over the same steps."""
    edges = _bin_edges(steps)
    column = figure.subplots(len(heights), sharex=True, height_ratios=[*heights.values()])
    panels = dict(zip(heights, column, strict=True))
    for name, axes in panels.items():
        if name == "state":
            _draw_shares(axes, steps.state, spaces.states, edges, "State")
        elif name == "vector":
            _draw_vectors(axes, steps.state, edges)
        elif name.startswith("state_"):
            _draw_series(axes, steps.state[:, int(name.removeprefix("state_"))], edges, name)
    shares = _draw_shares(panels["action"], steps.action, spaces.actions, edges, "Action")
    _draw_series(panels["reward"], steps.reward, edges, "Reward")
    if "regret" in panels:
        regret = np.append(0, steps.gap.cumsum()) / (spaces.actors or 1)
        panels["regret"].plot(np.arange(len(regret)) + 0.5, regret, color=BLUE)
        panels["regret"].set_ylabel("Cumulative\nregret")

    label = "Step"
    if (size := len(steps) / (len(edges) - 1)) > 1:
        label += f" (each bin averages about {size:,.0f} steps)"
        shaded = [panels[name] for name in ("state", "action") if name in panels]
        bar = figure.colorbar(shares, ax=shaded, pad=0.01, aspect=10 * len(shaded))
        bar.set_label("Share of bin")
        bar.set_ticks([0, 0.1, 0.5, 1])
    column[-1].set(xlabel=label, xlim=(0.5, len(steps) + 0.5))
    if first_reward:
        for axes in column:
            axes.axvline(first_reward, color=ORANGE, linestyle="--", clip_on=False, zorder=3)
    found = f"First reward at step {first_reward:,}" if first_reward else "Reward never found"
    column[0].set_title(found, loc="left", color=ORANGE, fontsize="medium")
    figure.align_ylabels(column)


def _bin_edges(steps: Trajectory) -> Edges:
    """Bins hold whole episodes where they can, since parts of them would show as stripes."""
    starts = np.flatnonzero(steps.episode_time == 0)
    if len(steps) <= MOST_BINS or len(starts) < FEWEST_BINS:
        starts = np.arange(len(steps))
    return np.append(starts[:: math.ceil(len(starts) / MOST_BINS)], len(steps))


def _draw_shares(
    axes: Axes, chosen: Int[np.ndarray, " step"], choices: int, edges: Edges, label: str
) -> QuadMesh:
    """Draw the share of each bin's steps that had each state, or each action."""
    rows = np.append(np.arange(0, choices, math.ceil(choices / MOST_ROWS)), choices)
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
    """Draw each bin's mean."""
    means = np.add.reduceat(values, edges[:-1], dtype=float) / np.diff(edges)
    axes.stairs(means, edges + 0.5, baseline=None, color=BLUE)
    axes.use_sticky_edges = False
    axes.set_ylabel(label)


def _draw_vectors(axes: Axes, vectors: Float[np.ndarray, "step size"], edges: Edges) -> None:
    """Draw each bin's means. A component's shade runs from its least to its most."""
    means = np.add.reduceat(vectors, edges[:-1], dtype=float) / np.diff(edges)[:, None]
    spans = np.ptp(means, axis=0)
    shades = (means - means.min(axis=0)) / np.where(spans > 0, spans, 1)
    rows = np.arange(vectors.shape[1] + 1)
    axes.pcolormesh(edges + 0.5, rows - 0.5, shades.T, cmap="Blues", vmin=0, vmax=1)
    axes.set_ylabel("State's component\n(darker is larger)")
    whole_ticks(axes)


def _paths(steps: Trajectory, spaces: Spaces, first_reward: int | None) -> Paths:
    """Choose the first episode, that of the first reward and the last, or parts of them."""
    marks = [0, first_reward - 1, len(steps) - 1] if first_reward else [0, len(steps) - 1]
    episode = steps.episode
    paths = {}
    for mark in marks:
        taken = np.flatnonzero(episode == episode[mark])
        name = f"Episode {episode[mark]:,}"
        if len(taken) > PATH_STEPS or not spaces.horizon:
            taken = taken[taken > mark - PATH_STEPS][:PATH_STEPS]
            name = f"Steps {taken[0] + 1:,} to {taken[-1] + 1:,}"
        paths[name] = taken
    return paths


def _draw_close_ups(
    figure: FigureBase,
    steps: Trajectory,
    spaces: Spaces,
    paths: Paths,
    first_reward: int | None,
) -> None:
    panels = figure.subplots(1, len(paths), sharey=True, squeeze=False)[0]
    for axes, (name, taken) in zip(panels, paths.items(), strict=True):
        axes.plot(taken + 1, steps.state[taken], ".-", color=BLUE, linewidth=1, markersize=4)
        if first_reward and first_reward - 1 in taken:
            axes.plot(first_reward, steps.state[first_reward - 1], **STAR)
        axes.set_title(name, fontsize="medium")
        axes.set(xlabel="Step", ylim=(-0.5, spaces.states - 0.5))
        whole_ticks(axes)
        axes.locator_params(axis="x", nbins=4)
        axes.ticklabel_format(style="plain", useOffset=False)
    panels[0].set_ylabel("State")


def _draw_maps(
    figure: FigureBase, steps: Trajectory, cells: Cells, paths: Paths, first_reward: int | None
) -> None:
    overall, *others = figure.subplots(1, 1 + len(paths), squeeze=False)[0]
    # An episode's last cell was visited too, although nothing was chosen there.
    is_last = np.append(steps.episode_time[1:] == 0, True)
    visited = np.append(steps.state, steps.next_state[is_last])
    visits = on_grid(np.bincount(visited, minlength=len(cells)), cells, np.add)
    floor = np.where(np.isnan(visits), np.nan, 0)
    for axes in (overall, *others):
        heat_map(axes, floor, "Greys", aspect="equal", vmin=0, vmax=1)
    # Without the palest shades, so that only a cell that was never visited is white.
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.2, 1, 256)))
    norm = PowerNorm(0.5, vmin=0)
    image = overall.imshow(np.ma.masked_equal(visits, 0), cmap=shades, norm=norm)
    figure.colorbar(image, ax=overall, shrink=0.7)
    overall.set_title("Visits in the whole run", fontsize="medium")

    for axes, (name, taken) in zip(others, paths.items(), strict=True):
        path = cells[np.append(steps.state[taken], steps.next_state[taken[-1]])]
        _draw_path(axes, path[path[:, 0] >= 0], np.flatnonzero(taken + 1 == first_reward))
        axes.set_title(name, fontsize="medium")
    key = "A path runs from the circle to the square, and its jumps are dotted."
    if first_reward:
        key += " The star is the first reward."
    figure.supxlabel(key, fontsize="small")


def _draw_path(
    axes: Axes, path: Int[np.ndarray, "place 2"], starred: Int[np.ndarray, " move"]
) -> None:
    # It drifts across each cell with time, so that a second passage does not hide the first.
    points = path[:, ::-1] + np.linspace(-0.25, 0.25, len(path))[:, None]
    is_jump = abs(np.diff(path, axis=0)).max(axis=1) > 1
    moves = list(np.stack([points[:-1], points[1:]], axis=1))
    styles = [":" if jumps else "-" for jumps in is_jump]
    axes.add_collection(
        LineCollection(moves, colors=BLUE, linewidths=1, linestyles=styles or "-")
    )
    axes.plot(*points[0], "o", color=BLUE, markerfacecolor="white")
    axes.plot(*points[-1], "s", color=BLUE)
    for move in starred:
        # The goal is where the move arrives, unless it pays on the way out and off the path.
        arrives = move < len(moves) and not is_jump[move]
        axes.plot(*points[move + 1 if arrives else move], **STAR)
