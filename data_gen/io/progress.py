"""Progress bars, with the time left."""

import sys

from tqdm import tqdm

from data_gen.io.share import is_lead


def progress_bar(title: str | None, total: int, unit: str, done: int = 0) -> tqdm:
    # A log file keeps every redraw, so it gets few.
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        desc=title,
        disable=title is None or not is_lead(),
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=2 * interval,
        smoothing=0.05,
    )
