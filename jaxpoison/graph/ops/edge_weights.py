"""Edge weights for a model that was written without any, so that it has a gradient by its edges.

A message-passing model sums over edges with a scatter-add, as `segment_sum` does, and counts
degrees in the same way. Its traced program is run with each term of those sums times a weight.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Literal

# Their bodies are run in line, so that the sums inside them are found.
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
# A degree that was counted in integers passes through these as a float, to keep its gradient.
ARITHMETIC = "add", "sub", "mul", "max", "min"
MOVES = "broadcast_in_dim", "reshape", "squeeze", "gather", "convert_element_type"


def with_edge_weights(function: Callable[[], Any], weights: Array, nodes: int) -> Any:
    """What `function` returns, if its sums over `len(weights)` edges are weighted.

    A self-loop for each of the `nodes`, appended to the edges, keeps a weight of 1.
    """
    by_length = {len(weights) + nodes: jnp.pad(weights, (0, nodes), constant_values=1)}
    program, shapes = jax.make_jaxpr(function, return_shape=True)()
    leaves = _run(program, [], by_length | {len(weights): weights})
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def _run(program: Any, inputs: list[Any], weights: dict[int, Array]) -> list[Any]:
    body = program.jaxpr
    values = dict(zip([*body.constvars, *body.invars], [*program.consts, *inputs], strict=True))

    def read(atoms: list[Any]) -> list[Any]:
        return [
            jnp.asarray(it.val, _type(it)) if isinstance(it, Literal) else values[it]
            for it in atoms
        ]

    for equation in body.eqns:
        primitive, given = equation.primitive, _typed(equation, read(equation.invars))
        if primitive.name == "scatter-add" and given[2].ndim and len(given[2]) in weights:
            sums, places, terms = given
            terms *= jnp.expand_dims(weights[len(terms)], range(1, terms.ndim))
            given = [sums.astype(terms.dtype), places, terms]
        if primitive.name in CALLS:
            made = _run(equation.params[CALLS[primitive.name]], given, weights)
        else:
            made = primitive.bind(*given, **equation.params)
        made = made if primitive.multiple_results else [made]
        values.update(zip(equation.outvars, made, strict=True))
    return read(body.outvars)


def _type(atom: Any) -> Any:
    return atom.aval.dtype


def _typed(equation: Any, given: list[Any]) -> list[Any]:
    """The operands in their traced types, but for those that may stay floats."""
    name, types = equation.primitive.name, [*map(_type, equation.invars)]
    if name in CALLS or all(it.dtype == kind for it, kind in zip(given, types, strict=True)):
        return given
    if name in ARITHMETIC:
        types = [jnp.result_type(*given)] * len(given)
    elif name in MOVES:
        types[0] = given[0].dtype
    return [it.astype(kind) for it, kind in zip(given, types, strict=True)]
