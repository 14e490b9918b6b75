"""Accuracy, and the measures that show what it hides when one class is far the largest."""

import numpy as np


def hits(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[seeds, 2, nodes]`, whose means over the nodes are accuracy and balanced accuracy."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = np.stack([np.ones(len(labels)), len(labels) / (len(sizes) * sizes[classes])])
    return (predictions == labels[None])[:, None] * weights[None]


def majority_rate(labels: np.ndarray) -> float:
    """The accuracy of always naming the largest class."""
    return float(np.unique(labels, return_counts=True)[1].max() / len(labels))


def chance(labels: np.ndarray) -> float:
    """The balanced accuracy of any guess that ignores the node."""
    return 1 / len(np.unique(labels))
