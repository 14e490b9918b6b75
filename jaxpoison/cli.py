"""The command line: arguments in, one library call, results out."""

import dataclasses
import importlib
import sys
from pathlib import Path
from typing import Annotated, Literal, get_args

import tyro

from jaxpoison import __version__
from jaxpoison.errors import InputError, require

GraphMethod = Literal["nipa", "nipa-wo", "random", "preferential", "fga", "greedy"]
FactMethod = Literal["rata", "direct-add", "criage", "random-facts", "greedy-facts"]


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """For nipa, nipa-wo, random, preferential, fga and greedy, which inject nodes."""

    ratio: float | None = None
    """Injected nodes as a share of the real ones; 0.01 unless given."""
    features: Literal["copies", "literal"] | None = None
    """Injected features: copies of real rows, unless given, or the paper's mean plus noise."""
    batch: int | None = None
    """nipa's episodes played side by side; chosen from the data and the device unless given."""


@dataclasses.dataclass(frozen=True)
class FactOptions:
    """For rata, direct-add, criage, random-facts and greedy-facts, which add facts."""

    model: Literal["transe", "transr", "distmult", "complex", "rotate"] | None = None
    """The victim; transe unless given, or distmult for criage."""
    dim: int | None = None
    """Numbers for each entity; 192 unless given, or 64 for transr."""
    targets: Annotated[str | None, tyro.conf.arg(metavar="COUNT|FILE")] = None
    """How many test facts to draw (100 unless given), or a file of facts by name."""
    plausibility: Literal["high", "low"] | None = None
    """Draw from the 500 most plausible, unless given, or the 500 least."""
    goal: Literal["sink", "raise"] | None = None
    """Sink true facts, unless given, or raise false ones."""
    budget: Annotated[str | None, tyro.conf.arg(metavar="RISK|PERCENT")] = None
    """A risk for each target, as in 1.5, or a share of what direct-add spends on it, as in 50%.
    Unless given, all that direct-add spends; direct-add and criage are then untrimmed."""
    risk: Literal["sum", "max"] | None = None
    """How the risks of a target's facts combine; sum unless given."""
    facts: int | None = None
    """Facts for each target that direct-add and criage add; 5 unless given."""
    victim: Path | None = None
    """A victim.npz from an earlier run on this data, to use instead of training one."""
    seeds: int | None = None
    """Victims trained from scratch for each of no poison, random facts and this; 3 unless given."""


@dataclasses.dataclass(frozen=True)
class Columns:
    """For files without the usual header: the columns' order, as in head,tail,relation, or their
    headings, as in id=paper,label=venue. In an order, - skips a column and ... stands for many."""

    columns: str | None = None
    """Of facts: head, relation and tail."""
    node_columns: str | None = None
    """Of nodes.csv: id, label and, if there is one, split. The others are features."""
    edge_columns: str | None = None
    """Of edges.csv: source, target and, if there is one, weight."""


@dataclasses.dataclass(frozen=True)
class Attack:
    """Poison the data, and compare models trained from scratch with and without the poison."""

    method: tyro.conf.Positional[Literal[GraphMethod, FactMethod]]
    """The attack. nipa-wo is NIPA with random labels."""
    data: tyro.conf.Positional[str] = "synthetic"
    """A graph: a folder with nodes.csv and edges.csv or in OGB's layout, an .npz file, cora_ml,
    citeseer, cora, pubmed or polblogs. A knowledge graph: a file of facts, a folder of three, wn18,
    fb15k, wn18rr, fb15k237, umls, kinship or nations. Or synthetic, for either."""
    _: dataclasses.KW_ONLY
    out: Path
    """The folder for the poisoned data and result.json. If a run stops, repeat it to resume."""
    seed: int = 0
    """Draws the split (unless the data has one), the targets, the attack and the victims."""
    episodes: int | None = None
    """Training episodes: nipa's in all, chosen from the data unless given; rata's for each target,
    100 unless given."""
    policy: Path | None = None
    """A policy.npz from an earlier run of nipa or rata, to attack with instead of training one."""
    paper: bool = False
    """Use the paper's settings. For nipa they are far slower: every step trains a GCN."""
    overwrite: bool = False
    """Replace a run that --out already holds."""
    graph: Annotated[GraphOptions, tyro.conf.OmitArgPrefixes] = GraphOptions()
    knowledge_graph: Annotated[FactOptions, tyro.conf.OmitArgPrefixes] = FactOptions()
    columns: Annotated[Columns, tyro.conf.OmitArgPrefixes] = Columns()


def _attack(args: Attack) -> None:
    method, on_facts = args.method, args.method in get_args(FactMethod)
    settings = vars(args) | {"columns": vars(args.columns)}
    groups = vars(settings.pop("graph")), vars(settings.pop("knowledge_graph"))
    for name, value in groups[not on_facts].items():
        require(value is None, f"--{name} does not apply to {method}")
    learns = method.startswith(("nipa", "rata"))
    for name, value in (
        ("episodes", args.episodes),
        ("policy", args.policy),
        ("batch", args.graph.batch),
    ):
        require(learns or value is None, f"{method} does not learn, so has no {name}")
    require(0 <= args.seed < 2**32, f"seed must be between 0 and {2**32 - 1}, not {args.seed}")
    given = {name: v for name, v in (settings | groups[on_facts]).items() if v is not None}
    # Imported here so that --help does not wait for JAX.
    experiment = importlib.import_module(
        f"jaxpoison.experiments.{'facts' if on_facts else 'graphs'}"
    )
    print(f"{experiment.run(**given)}; wrote {args.out}")


def main(argv: list[str] | None = None) -> None:
    """Audit graph models and data that you are entitled to test."""
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(f"jaxpoison {__version__}")
        return
    args = tyro.extras.subcommand_cli_from_dict(
        {"attack": Attack},
        prog="jaxpoison",
        description=main.__doc__,
        args=argv,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
    )
    try:
        _attack(args)
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        sys.exit(f"jaxpoison: error: {error}")
    except KeyboardInterrupt:
        print("jaxpoison: interrupted; repeat the command to resume", file=sys.stderr)
        sys.exit(130)
