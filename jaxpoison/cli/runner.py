"""`jaxpoison attack`: load, attack, evaluate beside the random control, and write the results."""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax

from jaxpoison import datasets, registry
from jaxpoison._utils.errors import require
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.base import NO_BETTER
from jaxpoison.cli.facts import FactRun
from jaxpoison.cli.graphs import GraphRun
from jaxpoison.hdqn.network import load_policy, save_policy
from jaxpoison.io import formats, runs

POLICY = "policy.npz"


def run(
    method: str,
    data: str,
    *,
    out: Path,
    seed: int,
    paper: bool,
    overwrite: bool,
    columns: dict[str, Any],
    policy: Path | None = None,
    **options: Any,
) -> str:
    """Returns a summary. `options` are those of the attack's kind of data."""
    entry = registry.get(registry.Attack, method)
    with Stopwatch() as watch, contextlib.ExitStack() as stack:
        weights, key = policy and load_policy(policy), jax.random.key(seed)
        wing = (GraphRun if entry.data == "graph" else FactRun)(options, replays=bool(policy))
        cfg = entry.configured({**entry.settings, **wing.settings}, paper)
        loaded = datasets.load(wing.source(data), seed, **columns)
        require(isinstance(loaded, wing.kind), wing.wrong_kind.format(data=data, method=method))
        files = [
            *wing.checked_files(key, loaded, cfg),
            *[POLICY] * bool(entry.replay and not policy),
        ]
        paths = [*formats.files_read(loaded, Path(data).expanduser()), *wing.paths, policy]
        command = method, key, paper, {name: str(value) for name, value in options.items()}
        identity = command, (loaded, weights, wing.settings, wing.inputs)
        inputs = [Path(each).expanduser() for each in paths if each]
        saved = stack.enter_context(runs.running(out, *identity, files, inputs, overwrite))
        attack = functools.partial(entry.load("replay" if policy else "code"), key, loaded)
        result = attack(
            *[weights] * bool(policy), cfg, progress=True, checkpoint=saved, **wing.inputs
        )
        control = None if entry.audit == "control" else registry.with_role("control", entry.data)
        report, writers, lines = wing.evaluated(key, loaded, cfg, result, method, control, saved)
        if POLICY in files:
            writers[POLICY] = lambda path: save_policy(path, result.policy)
        threat = cfg.threat_model
        threat_model = dataclasses.replace(
            threat, changes=entry.changes or threat.changes
        ).sentences()
        about = {"method": method, "data": data, "seed": seed, **runs.environment(watch)}
        about |= {"threat_model": threat_model, "size": result.poison.size()}
        runs.write(saved, writers, about | report)
    return "\n".join([NO_BETTER] * (not report["beats_guessing"]) + lines)
