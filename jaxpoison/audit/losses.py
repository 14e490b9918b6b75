"""A row's loss in each metric. A graph has two, and verdicts go by the worse."""

from typing import NamedTuple

import numpy as np

from jaxpoison.audit.backend import Row
from jaxpoison.base import Effect

PREFIXES = ("", "balanced_")  # of the columns, in the order of a reading's metrics


class Loss(NamedTuple):
    prefix: str
    clean: float
    poisoned: float
    drop: float
    low: float
    high: float


def columns(before: np.ndarray, after: np.ndarray) -> Row:
    """From `[seeds, metrics, items]` points."""
    row: Row = {}
    for metric, prefix in enumerate(PREFIXES[: before.shape[1]]):
        effect = Effect.between(before[:, metric], after[:, metric], top=100)
        values = effect.clean, effect.poisoned, effect.drop, *effect.interval
        row |= {prefix + name: each for name, each in zip(Loss._fields[1:], values, strict=True)}
    return row


def losses(row: Row) -> list[Loss]:
    present = (prefix for prefix in PREFIXES if f"{prefix}drop" in row)
    return [Loss(prefix, *(row[prefix + name] for name in Loss._fields[1:])) for prefix in present]


def worse(row: Row) -> Loss:
    return max(losses(row), key=lambda loss: loss.drop)


def clear(row: Row) -> Loss | None:
    """The larger of the losses whose interval is above zero, if there is one."""
    return max((it for it in losses(row) if it.low > 0), key=lambda it: it.drop, default=None)


def worse_drop(before: np.ndarray, after: np.ndarray) -> float:
    return float((before - after).mean(axis=(0, 2)).max())
