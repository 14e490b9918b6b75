"""The command line's options and their help. It imports no JAX, so that --help is quick."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from jaxpoison import registry

PaperModel = Literal["transe", "transr", "distmult"]
NipaPart = Literal[
    "table2", "table3", "table4", "table5", "figure3", "figure4", "ablation", "variants"
]


def _one_of(kind: Any, data: registry.Wing | None = None) -> Any:
    """Registered names as choices, looked up when the arguments are parsed."""
    literal: Any = Literal
    return tyro.conf.arg(constructor_factory=lambda: literal[tuple(registry.entries(kind, data))])


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """For attacks on a graph."""

    flips: Annotated[str | None, tyro.conf.arg(metavar="COUNT|PERCENT")] = None
    """How many edges or training labels to flip, as in 20 or 5%; with --targets, a count for each.
    5% unless given, or 2 for each target."""
    target_class: str | None = None
    """Send the targets to this class, not just to any wrong one."""
    controls: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """A file of the ids of the only nodes that the attacker may touch."""
    stage: Literal["training", "test"] | None = None
    """Poison before training, unless given; or train one GCN, and then change the graph."""
    ratio: float | None = None
    """Injected nodes as a share of the real ones; 0.01 unless given."""
    features: Literal["copies", "literal", "optimised"] | None = None
    """Injected features: copies of real rows, unless given; the paper's mean plus noise; or, for
    nipa and greedy, optimised."""
    stealth: bool = False
    """Keep the poison's degrees, labels, features and neighbours like real ones."""
    no_labels: bool = False
    """The attacker cannot set labels, so its nodes stay out of the training set."""
    objective: Literal["self_training", "balanced"] | None = None
    """What to lower: accuracy, unless given, or balanced accuracy, for unequal classes."""
    search: Literal["auto", "exact", "grouped"] | None = None
    """Refit after every edge, or after a few in each group of nodes; by the size unless given."""
    batch: int | None = None
    """nipa's episodes played side by side; 8 unless given. An accelerator has room for more."""


@dataclasses.dataclass(frozen=True)
class FactOptions:
    """For attacks on a knowledge graph."""

    model: Annotated[str, _one_of(registry.Model, "facts")] | None = None
    """The victim; transe unless given, or distmult for criage."""
    dim: int | None = None
    """Numbers for each entity; 192 unless given, or 64 for transr."""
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
    """How to read your own files, where a message asks. State the columns' order, as in
    head,tail,relation, or their headings, as in id=paper,label=venue. In an order, - skips a column
    and ... stands for many."""

    columns: str | None = None
    """Of facts: head, relation, tail and any of truth, split, head_type and tail_type."""
    node_columns: str | None = None
    """Of nodes.csv: id, label and, if there is one, split. The others are features."""
    edge_columns: str | None = None
    """Of edges.csv: source, target and, if there is one, weight."""
    ignore_columns: str | None = None
    """Columns to leave unread, with commas between them."""
    keep_columns: str | None = None
    """Columns that are features, even if they look like row numbers or give the label away."""
    unlabelled: str | None = None
    """The marks for no label, as in --unlabelled=-1; or blank, if every other label is a class."""
    bins: int | None = None
    """Cut labels that are quantities into this many classes of equal size."""
    many_classes: bool = False
    """There really are nearly as many classes as nodes."""


@dataclasses.dataclass(frozen=True)
class Cluster:
    """To work over several hosts, run the same command on each. The first writes the results."""

    distributed: bool = False
    """Find the others as JAX does on a TPU slice, or under Slurm, Open MPI or Kubernetes."""
    coordinator: Annotated[str | None, tyro.conf.arg(metavar="HOST:PORT")] = None
    """Or else: where the first process listens."""
    processes: int | None = None
    """How many there are."""
    process: int | None = None
    """This one's number, from 0."""


@dataclasses.dataclass(frozen=True)
class Attack:
    """Poison the data, and compare models trained from scratch with and without the poison."""

    method: tyro.conf.Positional[Annotated[str, _one_of(registry.Attack)]]
    """The attack. nipa injects nodes, and nipa-wo does so with random labels. edges and labels flip
    what the graph has. rata adds facts."""
    data: tyro.conf.Positional[str] = "synthetic"
    """A graph: a folder with nodes.csv and edges.csv or in OGB's or MUSAE's layout, an .npz file,
    cora_ml, citeseer, cora, pubmed or polblogs. A knowledge graph: a table, JSON Lines, N-Triples
    or Turtle file of facts, a folder of three, wn18, fb15k, wn18rr, fb15k237, umls, kinship or
    nations. Or synthetic, for either."""
    _: dataclasses.KW_ONLY
    out: Path
    """The folder for the poisoned data and result.json. If a run stops, repeat it to resume."""
    seed: int = 0
    """Draws the split (unless the data has one), the targets, the attack and the victims."""
    targets: Annotated[str | None, tyro.conf.arg(metavar="FILE|COUNT")] = None
    """In a graph: a file of the ids of the nodes to misclassify. In a knowledge graph: a file of
    facts by name, or how many test facts to draw (100 unless given)."""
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
    cluster: Annotated[Cluster, tyro.conf.OmitArgPrefixes] = Cluster()


@dataclasses.dataclass(frozen=True)
class Audit:
    """Set attacks against victims against defences, and write report.html with its numbers."""

    data: tyro.conf.Positional[str]
    """A graph or a knowledge graph, as for attack; or synthetic or synthetic_kg."""
    _: dataclasses.KW_ONLY
    out: Path
    """The folder for the report. If the audit stops, repeat the command to resume."""
    max_drop: float | None = None
    """Exit with status 3 if an attack takes more points than this from the first victim with no
    defence: of test accuracy or balanced accuracy, or of the targets' filtered MRR."""
    budgets: tuple[float, ...] | None = None
    """Injected nodes as shares of the real ones (0.005 0.01 0.02 unless given), or risk as shares
    of what direct-add spends (0.25 0.5 1)."""
    victims: tuple[str, ...] | None = None
    """The first is the one under audit. Of gcn sgc sage gat appnp mlp, all unless given; or of
    transe distmult rotate transr complex, the first three unless given."""
    defences: tuple[str, ...] | None = None
    """Of jaccard cosine low-rank suspect-labels gnnguard median, or of moderator bursts; all unless
    given."""
    targets: Annotated[str | None, tyro.conf.arg(metavar="COUNT|FILE")] = None
    """For a knowledge graph: how many test facts to attack, or a file of facts by name."""
    seeds: int = 3
    """Victims trained from scratch for each figure. Up to 9 are, if they disagree widely."""
    episodes: int | None = None
    """For each attack; chosen from the data unless given."""
    seed: int = 0
    """Draws the split (unless the data has one), the targets, the attacks and the victims."""
    overwrite: bool = False
    """Replace a run that --out already holds."""
    columns: Annotated[Columns, tyro.conf.OmitArgPrefixes] = Columns()
    cluster: Annotated[Cluster, tyro.conf.OmitArgPrefixes] = Cluster()


@dataclasses.dataclass(frozen=True)
class Scan:
    """Rank nodes, edges, labels or training facts by how much they look like poison."""

    data: tyro.conf.Positional[str]
    """A graph or a knowledge graph, as for attack."""
    _: dataclasses.KW_ONLY
    of: Literal["nodes", "edges", "labels"] | None = None
    """What to rank in a graph; nodes unless given."""
    top: int = 20
    """How many to print."""
    out: Path | None = None
    """A CSV file for all of them, with every detector's score."""
    seed: int = 0
    """Draws the split, unless the data has one."""
    columns: Annotated[Columns, tyro.conf.OmitArgPrefixes] = Columns()


@dataclasses.dataclass(frozen=True)
class Grid:
    out: Path
    """The folder for tables, figures and finished cells. A rerun measures only what it lacks."""
    quick: bool = False
    """A reduced grid of shortened runs, labelled as such: under ten minutes on two cores."""
    draw_only: bool = False
    """Measure nothing, and write the tables and figures of the cells in --out."""
    data: tuple[str, ...] | None = None
    """Names or paths, in place of the paper's data sets."""
    seed: Annotated[tuple[int, ...] | None, tyro.conf.arg(name="seeds")] = None
    """Each draws its own split or targets, attack and victims."""


@dataclasses.dataclass(frozen=True)
class NipaGrid(Grid):
    """Measure the NIPA paper's Tables 2 to 5 and Figures 3 and 4, and our ablations."""

    parts: tuple[NipaPart, ...] | None = None
    """All unless given, as for every option below."""
    method: Annotated[tuple[str, ...] | None, tyro.conf.arg(name="methods")] = None
    """Attacks on a graph, as jaxpoison attack names them; for Table 4 and the figures."""
    setting: Annotated[tuple[str, ...] | None, tyro.conf.arg(name="settings")] = None
    """default or paper; or rows of the ablation and the variants."""
    ratio: Annotated[tuple[float, ...] | None, tyro.conf.arg(name="ratios")] = None
    """Injected nodes as shares of the real ones."""
    degree: Annotated[tuple[float, ...] | None, tyro.conf.arg(name="degrees")] = None
    """Figure 3's edges for each injected node."""
    removed: tuple[float, ...] | None = None
    """Figure 4's shares of edges removed, as in 0.5."""


@dataclasses.dataclass(frozen=True)
class RataGrid(Grid):
    """Measure the RATA paper's Tables I and II and Figure 1, and our ablation."""

    parts: tuple[Literal["table1", "table2", "figure1", "ablation"], ...] | None = None
    """All unless given, as for every option below."""
    model: Annotated[tuple[PaperModel, ...] | None, tyro.conf.arg(name="models")] = None
    """The victims."""
    method: Annotated[tuple[str, ...] | None, tyro.conf.arg(name="methods")] = None
    """criage attacks distmult only."""
    percent: Annotated[tuple[float, ...] | None, tyro.conf.arg(name="percents")] = None
    """Budgets, as percentages of what direct-add spends."""
    risk: Annotated[tuple[Literal["sum", "max"], ...] | None, tyro.conf.arg(name="risks")] = None
    """Figure 1's ways to combine risks."""
    setting: Annotated[tuple[str, ...] | None, tyro.conf.arg(name="settings")] = None
    """The ablation's rows: default, paper, untrained or transferred."""


@dataclasses.dataclass(frozen=True)
class Reproduce:
    """Measure a paper's tables and figures, and write them beside its published numbers."""

    grid: Annotated[
        Annotated[NipaGrid, tyro.conf.subcommand("nipa")]
        | Annotated[RataGrid, tyro.conf.subcommand("rata")],
        tyro.conf.arg(name=""),
    ]
