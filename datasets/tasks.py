"""One record for each task. Code elsewhere asks the record, and does not compare task names."""

from typing import Literal, NamedTuple

TaskName = Literal["binary", "multiclass", "regression", "ranking"]


class Task(NamedTuple):
    classifies: bool
    """Whether a label is the index of a class, and predictions are probabilities."""
    per_class: bool
    """Whether a row has a prediction, and a round a tree, for each class."""
    metrics: tuple[str, ...]
    """Always recorded. The first is the main metric, unless the workload or its objective
    chooses another."""
    other_metrics: tuple[str, ...]
    """Those that a workload may also name."""
    by_query: bool = False
    """Whether a label is a grade, and predictions only order the rows of each query."""

    @property
    def has_positive_class(self) -> bool:
        """Whether there are two classes, and a prediction is the probability of the second."""
        return self.classifies and not self.per_class


_LOSSES = ("pinball", "poisson_deviance", "tweedie_deviance", "gamma_deviance")
TASKS: dict[TaskName, Task] = {
    "binary": Task(True, False, ("auc", "logloss", "rmse"), ("pr_auc",)),
    "multiclass": Task(True, True, ("auc", "logloss", "rmse"), ("pr_auc",)),
    "regression": Task(False, False, ("rmse", "mae", "wape"), _LOSSES),
    "ranking": Task(False, False, ("ndcg@10", "map@10"), (), by_query=True),
}
