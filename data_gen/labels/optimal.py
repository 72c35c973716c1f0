"""a* as the label, as in the DPT paper."""

from baselines.errors import InputError
from baselines.protocol import Transition
from data_gen.labels.base import Columns, Labels, Plan, Run
from data_gen.tasks.base import Family


class OptimalActions:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.table = run.tasks.optimal_table()

    def record(self, time: int, transition: Transition) -> None:
        if self.table is None:
            # No table can hold a*, so each step is labelled as it passes.
            optimal = self.run.tasks.optimal_at(transition.situation)
            self.run.by_step["optimal_arms"].append(optimal)

    def column(self) -> Columns:
        return {} if self.table is None else {"optimal": self.table}


def require_optimum(family: Family) -> None:
    if not family.has_labels:
        raise InputError(
            "this environment has no known a*; use data.labels=learner, and no demonstrator"
        )


def _check(plan: Plan) -> None:
    require_optimum(plan.family)


OPTIMAL = Labels(OptimalActions, _check)
