"""Tasks padded to shared shapes, so that many versions of one graph need one compilation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoison.graph.models.task import Task

SPARE_SHARE, SMALLEST_GROWN = 0.1, 32


def padded(task: Task, like: Any) -> Task:
    """`task`, at least as large as the shapes of `like`, or as it is if that has another form.

    Indices repeat their last value, which keeps them sorted and valid, and weights get zeros, which
    makes the repeats count for nothing. New nodes are isolated and have no features.
    """
    forms: list[Any] = [jax.tree.structure(each) for each in (task, like)]
    if forms[0] != forms[1]:
        return task

    def pad(leaf: Any, shaped: Any) -> jax.Array:
        room = [(0, max(new - old, 0)) for old, new in zip(leaf.shape, shaped.shape, strict=True)]
        if not any(extra for _, extra in room):
            return leaf
        mode: Any = "edge" if leaf.size and jnp.issubdtype(leaf.dtype, jnp.integer) else "constant"
        return jnp.asarray(np.pad(np.asarray(leaf), room, mode))

    grown = jax.tree.map(pad, task, like)
    adjacency = grown.adjacency.replace(degree=jnp.maximum(grown.adjacency.degree, 1))
    return grown.replace(
        adjacency=adjacency,
        edits=adjacency.edits(),
        idx_val=task.idx_val,
        val_labels=task.val_labels,
    )


class Shapes:
    """Pads each model's tasks to the largest that it has had, with room to spare."""

    def __init__(self) -> None:
        self._largest: dict[Any, Any] = {}

    def fit(self, model: Any, task: Task) -> Task:
        if not model.ignores_padding:
            return task
        if (model := model.form) not in self._largest:
            self._largest[model] = _with_room(task)
        task = padded(task, self._largest[model])
        self._largest[model] = jax.eval_shape(lambda: task)
        return task


def _with_room(task: Task) -> Any:
    """The task's shapes, with some to spare on the long axes that a defence may change."""

    def grown(size: int) -> int:
        grows = size >= SMALLEST_GROWN and size not in task.features.shape
        return size + int(SPARE_SHARE * size) if grows else size

    return jax.tree.map(lambda it: jax.ShapeDtypeStruct([*map(grown, it.shape)], it.dtype), task)
