"""Reproduce the DPT paper, and write the tables of experiments/paper/README.md.

Work is kept in runs/paper, so the same command continues a stopped run.
"""

import argparse
import sys
import warnings
from pathlib import Path

from baselines.errors import InputError
from data_gen.tasks.four_boxes import FourBoxes
from experiments.pages import parse_parts
from experiments.paper.page import write_section
from experiments.paper.plan import EXPERIMENTS
from experiments.paper.runner import Runner
from experiments.paper.sections import SECTIONS


def main() -> None:
    parser = argparse.ArgumentParser("python -m experiments.paper", description=__doc__)
    seeds = "training seeds for the headline experiments (default: 1; the page has 3)"
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help=seeds)
    arguments = parse_parts(parser, list(SECTIONS))
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    sections = list(arguments.parts)
    if "images" in sections:
        try:
            FourBoxes().check_installed()
        except InputError as error:
            if sections == ["images"]:
                raise
            print(f"Leaving out images: {error}", file=sys.stderr)
            sections.remove("images")

    # joblib replaces a worker that has grown, between jobs. A crash is an error instead.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    needed = {row.experiment for section in sections for row in SECTIONS[section]}
    chosen = {name: experiment for name, experiment in EXPERIMENTS.items() if name in needed}
    runner = Runner(chosen, arguments.seeds, Path("runs/paper"))
    runner.run()
    for section in sections:
        write_section(section, runner)


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(f"paper: {error}")
    except KeyboardInterrupt:
        sys.exit("paper: interrupted; the same command continues the run")
