"""What the figures of a run and of its beliefs are made of."""

import io
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

# Each state's row and column in a grid, or −1 for a state that is no cell.
Cells = Int[np.ndarray, "state 2"]
WIDTH = 10
BLUE = "#0072B2"
ORANGE = "#D55E00"


class NotebookFigure(Figure):
    """A Matplotlib figure that a notebook shows without `pyplot`."""

    def png(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


def new_figure(title: str, height: float) -> NotebookFigure:
    figure = NotebookFigure(figsize=(WIDTH, height), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure


def split(figure: Figure, *heights: float) -> list[SubFigure]:
    """Return parts of these heights, one above the other."""
    rows = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    return [figure.add_subfigure(rows[row]) for row in range(len(heights))]


def heat_map(
    axes: Axes, values: Float[np.ndarray, "row column"], colours: str, **options: Any
) -> Any:
    """Draw a table, and return its image. NaN is grey."""
    cmap = colormaps[colours].with_extremes(bad="0.85")
    options = {"aspect": "auto", "interpolation": "nearest"} | options
    image = axes.imshow(values, cmap=cmap, **options)
    whole_ticks(axes)
    return image


def whole_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )


def on_grid(
    values: Float[np.ndarray, " state"], cells: Cells, combine: np.ufunc
) -> Float[np.ndarray, "row column"]:
    """Lay values out by cell, combining the states that share one. Walls are NaN."""
    grid = np.full(cells.max(axis=0) + 1, np.nan)
    for row, column in np.unique(cells[cells[:, 0] >= 0], axis=0):
        grid[row, column] = combine.reduce(values[(cells == (row, column)).all(axis=1)])
    return grid
