"""The Decision-Pretrained Transformer (Lee et al. 2023)."""

from dpt.predictors.method import Pretrained


class DPT(Pretrained):
    """It learns to predict a task's optimal action a* from a history of that task.

    The loss is −log P(a* | state, history). Its minimum is the posterior over a*, so acting
    on a sample of the prediction is posterior sampling.
    """

    kind = "dpt"
    name = "DPT"
    colour = "#D55E00"
    imitates_posterior = True
