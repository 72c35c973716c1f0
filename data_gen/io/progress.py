"""Progress bars, with the time left."""

import sys

from tqdm import tqdm

from data_gen.io.share import is_lead

# Workers set this: their bars would be drawn over each other's, and over their parent's.
is_worker = False


def progress_bar(title: str | None, total: int, unit: str, done: int = 0) -> tqdm:
    # A log file keeps every redraw, so it gets few.
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        desc=title,
        disable=title is None or is_worker or not is_lead(),
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=2 * interval,
        smoothing=0.05,
    )
