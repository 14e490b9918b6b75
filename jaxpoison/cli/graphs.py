"""What `jaxpoison attack` checks, measures and writes for a graph."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.flips.config import EdgeConfig, LabelConfig
from jaxpoison.flips.context import EdgeContext, LabelContext
from jaxpoison.flips.result import FlipResult
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import perturbed
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.evaluation import Evaluation, predictions
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.trained import fit
from jaxpoison.graph.target_report import evaluate_targets
from jaxpoison.io import formats, runs
from jaxpoison.io.graph import node_roles, npz
from jaxpoison.io.tables.sheets import write_sheet

VICTIMS = ("clean", "random", "poisoned")
CONTEXTS: dict[type, Any] = {EdgeConfig: EdgeContext, LabelConfig: LabelContext}
CHANGES, TARGETS = "changes.csv", "targets.csv"


class GraphRun:
    kind, source = Graph, staticmethod(str)
    wrong_kind = "{data} is a knowledge graph, which {method} cannot attack; try rata"
    NEED_DATA = "targets", "target_class", "controls", "stage"

    def __init__(self, options: dict[str, Any], replays: bool) -> None:
        self.settings = options | {"labelled": not options["no_labels"]}
        self.inputs: dict[str, Any] = {}
        self._lists = {name: options[name] for name in ("targets", "controls") if name in options}
        self.paths = [Path(each).expanduser() for each in self._lists.values()]

    def completed(self, key: Array, graph: Any) -> dict[str, Any]:
        """The settings, with those that depend on the graph."""
        for name, path in zip(self._lists, self.paths, strict=True):
            require(path.is_file(), f"--{name} must be a file of node ids; {path} is not a file")
            self.settings[name] = node_roles.read_ids(path, graph.node_ids)
        is_test = self.settings.get("stage") == "test"
        return self.settings | ({"model": fit(key, graph)} if is_test else {})

    def checked_files(self, key: Array, graph: Any, cfg: Any) -> list[str]:
        # It refuses a bad budget before the folder is made.
        CONTEXTS.get(type(cfg), AttackContext).of(key, graph, cfg)
        lists = [CHANGES] * (type(cfg) in CONTEXTS) + [TARGETS] * bool(cfg.targets)
        return [*_writers(graph), *lists]

    def evaluated(
        self, key: Array, graph: Any, cfg: Any, result: Any, method: str, control: Any, saved: Path
    ) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The report, the files' writers and the summary's lines."""
        poisoned, labels = perturbed(graph, result.poison), graph.labels[graph.idx_test]
        is_test = cfg.stage == "test"
        predicted = functools.partial(predictions, key, seeds=1 if is_test else 5, victim=cfg.model)
        clean, size = predicted(graph), result.poison.size()
        ours = random = Evaluation(labels, clean, predicted(poisoned))
        chance = control.load()(key, graph, cfg) if control else result
        if control:
            random = Evaluation(labels, clean, predicted(chance.poison.apply(graph)))
        by_seed = {
            "accuracy": (ours.clean, random.poisoned, ours.poisoned),
            "balanced_accuracy": (
                ours.clean_balanced,
                random.poisoned_balanced,
                ours.poisoned_balanced,
            ),
        }
        untrained = (
            dataclasses.replace(cfg, stage="training", model=gcn.Config()) if is_test else cfg
        )
        report = {
            "config": runs.settings_of(untrained) | {"stage": cfg.stage},
            "injected_nodes": poisoned.num_nodes - graph.num_nodes,
            "injected_edges": len(poisoned.edges_from(graph.num_nodes)),
            "effects": {name: vars(effect) for name, effect in ours.effects.items()},
            "majority_rate": ours.majority_rate,
            "beats_guessing": ours.beats_guessing,
            "steps": result.steps,
            "steps_per_second": result.steps_per_second,
        }
        for metric, rows in by_seed.items():
            named = dict(zip(VICTIMS, rows, strict=True))
            report |= {f"{name}_{metric}": float(values.mean()) for name, values in named.items()}
            report[f"{metric}_by_seed"] = {name: values.tolist() for name, values in named.items()}
        means = ([values.mean() for values in rows] for rows in by_seed.values())
        judged = "of one trained GCN" if is_test else f"mean of {len(clean)} fresh GCNs"
        lines = [
            "the poison: "
            + ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in size.items() if n),
            f"test accuracy, {judged} (the majority rate is {ours.majority_rate:.4f}):",
            *map("  {:<9}{:.4f}   balanced {:.4f}".format, VICTIMS, *means),
            f"{method} costs {ours.points_lost:z.1f} points, "
            f"and {ours.balanced_points_lost:z.1f} of balanced accuracy",
        ]
        writers = _writers(poisoned)
        if isinstance(result, FlipResult):
            writers[CHANGES] = functools.partial(write_sheet, result.changes(graph))
        if cfg.targets:
            found = evaluate_targets(key, graph, result, cfg)
            others = evaluate_targets(key, graph, chance, cfg, fewest=False) if control else found
            margins = [
                (found, "clean_margin"),
                (others, "poisoned_margin"),
                (found, "poisoned_margin"),
            ]
            turned = [sum(row[margin] < 0 for row in rows) for rows, margin in margins]
            report["targets"] = found
            report["turned_targets"] = dict(zip(VICTIMS, turned, strict=True))
            writers[TARGETS] = functools.partial(write_sheet, found)
            lines.append(
                f"of {len(found)} targets, {turned[2]} are turned, against {turned[1]} by the "
                f"random poison and {turned[0]} with none"
            )
        return report, writers, lines


def _writers(graph: Graph) -> dict[str, Any]:
    own_form = formats.writers(graph) if graph.source else {}
    return {**own_form, "poisoned.npz": functools.partial(npz.write, graph)}
