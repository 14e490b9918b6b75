"""The operations and bytes of NIPA's and RATA's steps, against what this machine can do.

python benchmarks/roofline.py

XLA counts both for the compiled programs; a byte counts each time that a kernel reads or writes
it. The limits are measured: a large matrix product, and adding arrays in and beyond the cache.
"""

import json
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import tyro
from throughput import KEY, median_seconds

import jaxpoison
from jaxpoison import kg, nipa, rata
from jaxpoison.hdqn import trainer
from jaxpoison.kg.surrogate.oracle import DISTANCE_ITERATIONS

SIDE, CACHED_NUMBERS, UNCACHED_NUMBERS = 2048, 2**19, 2**26


def limits() -> dict[str, float]:
    def bandwidth(numbers: int) -> float:
        rounds, values = 4 * UNCACHED_NUMBERS // numbers, jnp.ones(numbers)
        add = jax.jit(lambda a, b: jax.lax.fori_loop(0, rounds, lambda _, total: total + b, a))
        return rounds * 3 * values.nbytes / median_seconds(lambda: add(values, values))

    square = jnp.ones((SIDE, SIDE))
    return {
        "operations": 2 * SIDE**3 / median_seconds(lambda: square @ square),
        "cache_bytes": bandwidth(CACHED_NUMBERS),
        "memory_bytes": bandwidth(UNCACHED_NUMBERS),
    }


def copied(args: tuple) -> tuple:
    """The engine gives up its arguments' memory."""
    return jax.tree.map(lambda leaf: leaf.copy() if isinstance(leaf, jax.Array) else leaf, args)


def last_calls(run: Callable[[], Any]) -> dict[str, tuple]:
    """The arguments of the engine's last `advance` and `finish_in_place` in `run`."""
    calls = {}

    def recording(name: str, function: Callable) -> Callable:
        def call(*args: Any) -> Any:
            calls[name] = copied(args)
            return function(*args)

        return call

    spies = {
        name: recording(name, getattr(trainer, name)) for name in ("advance", "finish_in_place")
    }
    with mock.patch.multiple(trainer, **spies):
        run()
    return calls


def measured(function: Any, args: tuple, repeats: int, loops: int = 1) -> dict[str, float]:
    """For one of a call's `repeats`. XLA counts a loop's body once, not `loops` times."""
    cost = function.lower(*args).compile().cost_analysis()
    copies = jax.block_until_ready([copied(args) for _ in range(4)])
    seconds = median_seconds(lambda: function(*copies.pop()), 3) / repeats
    return {
        "operations": loops * cost["flops"],
        "bytes": loops * cost["bytes accessed"],
        "seconds": seconds,
    }


def step(args: tuple, horizon: int) -> dict[str, float]:
    key, state, _, *rest = args
    return measured(
        trainer.advance, (key, state._replace(time=0 * state.time), horizon, *rest), horizon
    )


def main(graph: str = "cora_ml", facts: str = "wn18") -> None:
    """A step is that of a whole batch, with its update. The oracle's is for one episode."""
    print("limits a second", json.dumps(most := limits()))
    data, cfg = jaxpoison.datasets.load(graph), nipa.Config(episodes=8, batch=8, finalists=1)
    calls = last_calls(lambda: nipa.train(KEY, data, cfg))
    rows = {"nipa step": step(calls["advance"], calls["advance"][3].horizon)}
    data, cfg = jaxpoison.datasets.load(facts), rata.Config(budget=2.0, episodes=1)
    victim = kg.fit(KEY, data, training=kg.Training(epochs=4))
    calls = last_calls(lambda: rata.train(KEY, data, cfg, victim=victim, stand_in=victim))
    rows["rata step"] = step(calls["advance"], cfg.most_facts)
    last, env = calls["finish_in_place"]
    state = jax.tree.map(lambda leaf: leaf[0], last.episodes.state)
    rows["rata oracle"] = measured(jax.jit(type(env).finish), (env, state), 1, DISTANCE_ITERATIONS)
    for name, row in rows.items():
        rates = np.array([row["operations"], row["bytes"], row["bytes"]]) / row["seconds"]
        shares = {f"share_of_{k}": rate / most[k] for k, rate in zip(most, rates, strict=True)}
        print(name, json.dumps({k: float(f"{v:.3g}") for k, v in (row | shares).items()}))


if __name__ == "__main__":
    tyro.cli(main)
