"""What `jaxpoison attack` checks, measures and writes for a graph."""

import functools
from pathlib import Path
from typing import Any

from jax import Array

from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import perturbed
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.evaluation import Evaluation, predictions
from jaxpoison.io import formats, runs
from jaxpoison.io.graph import npz

VICTIMS = ("clean", "random", "poisoned")


class GraphRun:
    kind, source = Graph, staticmethod(str)
    wrong_kind = "{data} is a knowledge graph, which {method} cannot attack; try rata"

    def __init__(self, options: dict[str, Any], replays: bool) -> None:
        self.settings = options | {"labelled": not options["no_labels"]}
        self.inputs: dict[str, Any] = {}
        self.paths: list[Path] = []

    def checked_files(self, key: Array, graph: Any, cfg: Any) -> list[str]:
        AttackContext.of(key, graph, cfg)  # refuses a bad ratio before the folder is made
        return [*_writers(graph)]

    def evaluated(
        self, key: Array, graph: Any, cfg: Any, result: Any, method: str, control: Any, saved: Path
    ) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The report, the files' writers and the summary's lines."""
        poisoned, labels = perturbed(graph, result.poison), graph.labels[graph.idx_test]
        clean, size = predictions(key, graph), result.poison.size()
        ours = random = Evaluation(labels, clean, predictions(key, poisoned))
        if control:
            poison = control.load()(key, graph, cfg).poison
            random = Evaluation(labels, clean, predictions(key, poison.apply(graph)))
        by_seed = {
            "accuracy": (ours.clean, random.poisoned, ours.poisoned),
            "balanced_accuracy": (
                ours.clean_balanced,
                random.poisoned_balanced,
                ours.poisoned_balanced,
            ),
        }
        report = {
            "config": runs.settings_of(cfg),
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
        lines = [
            "the poison: "
            + ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in size.items() if n),
            f"test accuracy, mean of {len(clean)} fresh GCNs "
            f"(the majority rate is {ours.majority_rate:.4f}):",
            *map("  {:<9}{:.4f}   balanced {:.4f}".format, VICTIMS, *means),
            f"{method} costs {ours.points_lost:z.1f} points, "
            f"and {ours.balanced_points_lost:z.1f} of balanced accuracy",
        ]
        return report, _writers(poisoned), lines


def _writers(graph: Graph) -> dict[str, Any]:
    own_form = formats.writers(graph) if graph.source else {}
    return {**own_form, "poisoned.npz": functools.partial(npz.write, graph)}
