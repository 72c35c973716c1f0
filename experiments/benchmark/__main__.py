"""Rewrite the tables of experiments/benchmark/README.md. Run it on an idle machine.

Each ratio times both of its sides in this run. Without a GPU, its part is left as it is.
"""

from experiments.benchmark import jobs, loops, steps
from experiments.pages import chosen_parts

PARTS = {
    part.__name__: part
    for part in (
        *(jobs.recipes, jobs.generation, jobs.growth),
        *(steps.kernels, steps.gpu, steps.large),
        *(loops.acting, loops.ensemble, loops.rollouts, loops.agents),
    )
}

if __name__ == "__main__":
    for name in chosen_parts(__doc__, list(PARTS)):
        PARTS[name]()
