"""An agent's beliefs beside the truth: by arm, by state and action, or on a grid."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from dpt.evaluation.beliefs import BeliefTables, ByPair
from dpt.reporting.panels import (
    BLUE,
    ORANGE,
    Cells,
    NotebookFigure,
    heat_map,
    new_figure,
    on_grid,
    split,
)

# By column. An agent's own columns keep their names.
TITLES = {
    "visits": "Visits",
    "reward": "Predicted reward",
    "true_reward": "True mean reward",
    "uncertainty": "Reward's uncertainty",
    "bonus": "Bonus",
    "probability": "Probability of the action",
    "move_error": "Error of the move",
}
PANELS_PER_ROW = 4
# Whole transition matrices are drawn for at most so many actions, and states.
MOST_MATRICES = 6
MOST_MATRIX_STATES = 100
# A larger grid has no room for a number in each cell.
MOST_LABELLED_SIDE = 16


def belief_figure(tables: BeliefTables, cells: Cells | None, title: str) -> NotebookFigure:
    states, actions = next(iter(tables.pairs.values())).shape
    if states == 1:
        return _by_arm(tables.pairs, title)

    fits = actions <= MOST_MATRICES and states <= MOST_MATRIX_STATES and cells is None
    fits = fits and tables.moves is not None
    moves = {"Predicted": tables.moves, "True": tables.true_moves} if fits else {}
    matrices = {name: each for name, each in moves.items() if each is not None}
    pairs_height = 2.6 * math.ceil(len(tables.pairs) / PANELS_PER_ROW)
    moves_height = 2.1 * len(matrices)
    figure = new_figure(title, pairs_height + moves_height + 0.6)
    upper: FigureBase = figure
    if matrices:
        upper, lower = split(figure, pairs_height, moves_height)
        _draw_moves(lower, matrices)
    for axes, name in zip(_panels(upper, len(tables.pairs)), tables.pairs, strict=True):
        if cells is None:
            _draw_table(axes, name, tables.pairs)
        else:
            _draw_grid(axes, name, tables.pairs, cells)
    if cells is not None:
        note = "A cell shows the sum of its visits, and otherwise its actions' largest value."
        figure.supxlabel(note, fontsize="small")
    return figure


def _panels(figure: FigureBase, count: int) -> list[Axes]:
    rows = math.ceil(count / PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _by_arm(pairs: dict[str, ByPair], title: str) -> NotebookFigure:
    """The rewards, their uncertainty and the truth share the first panel."""
    values = {name: table[0] for name, table in pairs.items()}
    arms = np.arange(len(next(iter(values.values()))))
    truth = values.pop("true_reward", None)
    reward = values.pop("reward", None)
    spread = None if reward is None else values.pop("uncertainty", None)
    has_rewards = truth is not None or reward is not None

    count = has_rewards + len(values)
    figure = new_figure(title, 0.6 + 2.8 * math.ceil(count / PANELS_PER_ROW))
    panels = _panels(figure, count)
    if reward is not None:
        label = "Predicted" if spread is None else "Predicted ± uncertainty"
        panels[0].errorbar(arms, reward, spread, fmt="o", color=BLUE, label=label)
    if truth is not None:
        panels[0].plot(arms, truth, "x", color=ORANGE, label="True", zorder=3)
    if has_rewards:
        panels[0].set_title("Mean reward", fontsize="medium")
        figure.legend(loc="outside lower left", ncols=2, frameon=False)
    for axes, (name, heights) in zip(panels[has_rewards:], values.items(), strict=True):
        axes.bar(arms, heights, color=BLUE)
        _set_title(axes, name)
    for axes in panels:
        axes.set(xlabel="Action", xlim=(-0.6, len(arms) - 0.4))
        axes.locator_params(axis="x", integer=True)
    return figure


def _draw_table(axes: Axes, name: str, pairs: dict[str, ByPair]) -> None:
    image = heat_map(axes, pairs[name], "Blues", origin="lower", **_scale(name, pairs))
    axes.figure.colorbar(image, ax=axes)
    axes.set(xlabel="Action", ylabel="State")
    _set_title(axes, name)


def _draw_grid(axes: Axes, name: str, pairs: dict[str, ByPair], cells: Cells) -> None:
    combine = np.add if name == "visits" else np.maximum
    grid = on_grid(combine.reduce(pairs[name], axis=1), cells, combine)
    scale = {"vmin": 0} if name == "visits" else _scale(name, pairs)
    image = heat_map(axes, grid, "Blues", aspect="equal", **scale)
    axes.figure.colorbar(image, ax=axes, shrink=0.7)
    _set_title(axes, name)

    placed = np.flatnonzero(cells[:, 0] >= 0)
    has_own_cells = len(placed) == np.isfinite(grid).sum()
    if name == "probability" and has_own_cells and max(grid.shape) <= MOST_LABELLED_SIDE:
        axes.set_title("Likeliest action,\nand its probability", fontsize="medium")
        for state in placed:
            chances = pairs[name][state]
            if np.count_nonzero(chances == chances.max()) == 1:
                row, column = cells[state]
                colour = "white" if chances.max() > 0.6 else "black"
                text = str(chances.argmax())
                axes.text(column, row, text, color=colour, ha="center", va="center", size=7)


def _draw_moves(figure: FigureBase, matrices: dict[str, np.ndarray]) -> None:
    actions = matrices["Predicted"].shape[1]
    panels = figure.subplots(len(matrices), actions, sharex=True, sharey=True, squeeze=False)
    for row, (name, moves) in zip(panels, matrices.items(), strict=True):
        for action, axes in enumerate(row):
            image = heat_map(axes, moves[:, action], "Blues", origin="lower", vmin=0, vmax=1)
            axes.set_title(f"{name}, action {action}", fontsize="medium")
            axes.set(xlabel="Next state", ylabel="State")
            axes.label_outer()
    figure.colorbar(image, ax=panels, label="Probability of the move", pad=0.01)


def _scale(name: str, pairs: dict[str, ByPair]) -> dict[str, float]:
    """A prediction and its truth share their colours."""
    if name in ("probability", "move_error"):
        return {"vmin": 0, "vmax": 1}
    if name in ("reward", "true_reward"):
        both = np.stack([pairs[each] for each in ("reward", "true_reward") if each in pairs])
        return {"vmin": np.nanmin(both), "vmax": np.nanmax(both)}
    if name in TITLES:
        return {"vmin": 0, "vmax": np.nanmax(pairs[name]) or 1}
    return {}


def _set_title(axes: Axes, name: str) -> None:
    axes.set_title(TITLES.get(name, name), fontsize="medium", parse_math=False)
