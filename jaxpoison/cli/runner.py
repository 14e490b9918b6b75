"""`jaxpoison attack`: load, attack, evaluate beside the random control, and write the results."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import jax

from jaxpoison import datasets, registry
from jaxpoison._utils.errors import require
from jaxpoison._utils.hosts import is_leader
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.base import NO_BETTER
from jaxpoison.cli.facts import FactRun
from jaxpoison.cli.graphs import GraphRun
from jaxpoison.cli.options import Attack
from jaxpoison.hdqn.network import load_policy, save_policy
from jaxpoison.io import formats, runs

POLICY = "policy.npz"


def run(args: Attack) -> None:
    entry = registry.get(registry.Attack, args.method)
    method, data, policy, options = args.method, args.data, args.policy, _options(args, entry)
    with Stopwatch() as watch, contextlib.ExitStack() as stack:
        weights, key = policy and load_policy(policy), jax.random.key(args.seed)
        wing = (GraphRun if entry.data == "graph" else FactRun)(options, replays=bool(policy))
        # Most bad settings are refused here, before the data is read.
        early = {k: v for k, v in wing.settings.items() if k not in wing.NEED_DATA}
        entry.configured({**entry.settings, **early}, args.paper)
        loaded = datasets.load(wing.source(data), args.seed, **vars(args.columns))
        require(isinstance(loaded, wing.kind), wing.wrong_kind.format(data=data, method=method))
        cfg = entry.configured({**entry.settings, **wing.completed(key, loaded)}, args.paper)
        learns = bool(entry.replay and not policy)
        files = wing.checked_files(key, loaded, cfg) + [POLICY] * learns
        paths = [*formats.files_read(loaded, Path(data).expanduser()), *wing.paths, policy]
        command = method, key, args.paper, {name: str(value) for name, value in options.items()}
        identity = command, (loaded, weights, wing.settings, wing.inputs)
        inputs = [Path(each).expanduser() for each in paths if each]
        folder = runs.running(args.out, *identity, files, inputs, args.overwrite)
        saved = stack.enter_context(folder)
        attack, given = (entry.load("replay"), [weights]) if policy else (entry.load(), [])
        result = attack(key, loaded, *given, cfg, progress=True, checkpoint=saved, **wing.inputs)
        control = registry.control_of(entry)
        report, writers, lines = wing.evaluated(key, loaded, cfg, result, method, control, saved)
        if learns:
            writers[POLICY] = lambda path: save_policy(path, result.policy)
        changes = entry.changes or cfg.threat_model.changes
        threat_model = dataclasses.replace(cfg.threat_model, changes=changes).sentences()
        about = {"method": method, "data": data, "seed": args.seed, **runs.environment(watch)}
        about |= {"threat_model": threat_model, "size": result.poison.size()}
        runs.write(saved, writers, about | report)
    if is_leader():
        print("\n".join([NO_BETTER] * (not report["beats_guessing"]) + lines), end="; ")
        print(f"wrote {args.out}")


def _options(args: Attack, entry: registry.Attack) -> dict[str, Any]:
    """Those given for the attack's kind of data. Any that it would ignore is refused."""
    groups = [vars(args.graph), vars(args.knowledge_graph)]
    own, other = groups if entry.data == "graph" else groups[::-1]
    own = own | {"episodes": args.episodes, "targets": args.targets}
    if entry.data == "graph":
        fields = {*vars(entry.configured({})), "batch", "episodes"}
        fields |= {"no_labels"} if "labelled" in fields else set()
        other = other | {name: value for name, value in own.items() if name not in fields}
        other |= {"paper": args.paper and "flips" in fields}
    for name, value in other.items():
        flag = name.replace("_", "-")
        require(value is None or value is False, f"--{flag} does not apply to {args.method}")
    for name in ("episodes", "policy", "batch"):
        is_given = (vars(args) | own).get(name) is not None
        is_taken = entry.replay or (name == "episodes" and entry.learns)
        why = "starts from scratch" if entry.learns else "does not learn"
        require(is_taken or not is_given, f"{args.method} {why}, so has no {name}")
    return {name: value for name, value in own.items() if value is not None}
