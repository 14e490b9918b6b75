"""NIPA steps a second, with DeepRobust timed in the same run.

python benchmarks/throughput.py --out throughput.json
"""

import dataclasses
import functools
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import hdqn, nipa
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem
from jaxpoison.hdqn import acting
from jaxpoison.nipa.search import new_agent
from jaxpoison.nipa.starts import fresh_starts

KEY, RNG = jax.random.key(0), np.random.default_rng(0)


def median_seconds(call: Callable[[], Any], repeats: int = 5) -> float:
    jax.block_until_ready(call())
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        jax.block_until_ready(call())
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def training_rate(problem: InjectionProblem, cfg: nipa.Config, batch: int) -> dict[str, float]:
    """Whole episodes as `train` plays them: resets, choices, refits, rewards and updates."""
    trainer = hdqn.Trainer(*new_agent(KEY, problem, cfg), cfg.learning)
    play = functools.partial(
        trainer.play, KEY, fresh_starts(RNG, cfg, problem, batch), np.full(batch, 0.1, np.float32)
    )
    with Stopwatch() as first:
        play()
    rate = batch * problem.budget.edges / median_seconds(play, 3)
    return {"steps_per_second": rate, "compile_seconds": first.compile_seconds}


def microseconds_by_part(
    problem: InjectionProblem, cfg: nipa.Config, batch: int
) -> dict[str, float]:
    """Each part compiled alone, in microseconds for each episode's step."""
    (env, network, params), keys = new_agent(KEY, problem, cfg), jax.random.split(KEY, batch)
    state = hdqn.init(
        keys, env, network, params, fresh_starts(RNG, cfg, problem, batch), cfg.learning
    )
    learner, playing = state.learner, state.episodes

    @jax.jit
    @functools.partial(jax.vmap, in_axes=(None, None, 0, 0))
    def heads(env: Any, params: Any, key: jax.Array, state: Any) -> Any:
        return acting.decide(key, env, network, params, state, 0.1, cfg.learning.shortlist)

    refit = jax.jit(jax.vmap(type(env).step, in_axes=(None, 0, 0, 0)))
    update = jax.jit(lambda env, learner: learner.update(KEY, env, network, cfg.learning)[0].params)
    chosen, _ = heads(env, learner.params, keys, playing.state)
    parts = {
        "refit": lambda: refit(env, keys, playing.state, chosen),
        "heads": lambda: heads(env, learner.params, keys, playing.state),
        "update": lambda: update(env, learner),
    }
    return {name: 1e6 * median_seconds(call, 31) / batch for name, call in parts.items()}


def deeprobust_rates(graph: jaxpoison.Graph, ratio: float) -> dict[str, float]:
    """With every feature layout, so that its best can be taken."""
    import peers

    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    return {
        layout: peers.deeprobust_steps_per_second(graph, ratio, layout, 5, device)
        for layout in peers.FEATURE_LAYOUTS
    }


def main(
    data: str = "cora_ml",
    ratio: float = 0.01,
    batches: tuple[int, ...] = (1, 4, 8, 16, 32),
    deeprobust: bool = True,
    out: Path | None = None,
) -> None:
    """Time NIPA by batch size and by part."""
    graph, cfg = jaxpoison.datasets.load(data), nipa.Config(ratio=ratio)
    context = AttackContext.of(KEY, graph, cfg)
    problem, report = context.problem(), {}

    def record(name: str, value: Any) -> None:
        report[name] = value
        print(name, json.dumps(value), flush=True)
        if out:
            out.write_text(json.dumps(report, indent=2) + "\n")

    record("run", {"data": data, "ratio": ratio, "jax": jax.__version__})
    record("device", jax.devices()[0].device_kind)
    # The headline is a whole run: a shared machine's speed drifts over a few seconds.
    with Stopwatch() as watch:
        rate = nipa.train(KEY, graph, cfg).steps_per_second
    record("default run", {"steps_per_second": rate, "compile_seconds": watch.compile_seconds})
    for batch in batches:
        record(f"batch {batch}", training_rate(problem, cfg, batch))
    record("microseconds by part", microseconds_by_part(problem, cfg, context.batch))
    # A step's cost hardly depends on how many came before, and these steps are slow.
    brief = problem.replace(budget=dataclasses.replace(problem.budget, edges=10))
    full_refit = dataclasses.replace(cfg, surrogate="gcn")
    record("full gcn refit", training_rate(brief, full_refit, min(context.batch, 32) // 2))
    if deeprobust:
        record("deeprobust", theirs := deeprobust_rates(graph, ratio))
        ours = {
            name: report[name]["steps_per_second"] for name in ("default run", "full gcn refit")
        }
        record("times deeprobust", {k: rate / max(theirs.values()) for k, rate in ours.items()})


if __name__ == "__main__":
    tyro.cli(main)
