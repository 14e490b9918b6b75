"""Every attack, defence, model and file format by name.

The command line, the audit and `reproduce` all read this one list, so a new method is its own file
and one entry. Entries name their code as "module:attribute", so that `--help` need not import JAX.
"""

import dataclasses
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Literal

from jaxpoison._utils.errors import require, require_choice

__all__ = ["Attack", "Defence", "Format", "Model", "entries", "get", "register"]

Wing = Literal["graph", "facts"]


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    data: Wing
    code: Callable[..., Any] | str

    def load(self, field: str = "code") -> Any:
        """Import what the entry names.

        Args:
            field: the field that holds an object or its "module:attribute".

        Returns:
            The object.
        """
        value = getattr(self, field)
        return pkgutil.resolve_name(value) if isinstance(value, str) else value


@dataclasses.dataclass(frozen=True)
class Attack(Entry):
    """An attack, with what it needs and can do.

    Attributes:
        name: as the command line and the reports call it.
        data: "graph" or "facts".
        code: `(key, data, cfg, **options) -> AttackResult`, or its "module:attribute". The options
            are `progress`, `checkpoint` and, for facts, `victim`.
        description: one line for the audit's report.
        config: its config class; None is the `AttackConfig` of its kind of data.
        settings: config fields that it sets unless the user does.
        replay: for an attack that learns, `(key, data, policy, cfg, **options)`, which plays a
            trained policy.
        audit: its role in an audit: the "main" attack and the "control" run at every budget, an
            "extra" one at least at the largest. None leaves it out.
        variants: further extra attacks for the audit, as a description and config fields by name.
        changes: what it may do, if that is not what its config's `threat_model` says.
        in_paper: `reproduce` runs it in its paper's tables.
        control: the name of the random attack with the same budget, beside which the command line
            shows it. None is the audit's control for its kind of data.
        learns: it takes `episodes`, even if it has no `replay`.
    """

    description: str = ""
    config: type | str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    replay: Callable[..., Any] | str | None = None
    audit: Literal["main", "control", "extra"] | None = "extra"
    variants: Mapping[str, tuple[str, Mapping[str, Any]]] = dataclasses.field(default_factory=dict)
    changes: tuple[str, ...] = ()
    in_paper: bool = False
    control: str | None = None
    learns: bool = False

    def configured(self, settings: Mapping[str, Any], paper: bool = False) -> Any:
        """Build the attack's config.

        Args:
            settings: field values. Those that its config lacks are ignored.
            paper: start from the paper's settings for its kind of data.

        Returns:
            The config.
        """
        usual = "jaxpoison:AttackConfig" if self.data == "graph" else "jaxpoison.kg:AttackConfig"
        kind = self.load("config") or pkgutil.resolve_name(usual)
        first = vars(with_role("main", self.data).load("config").paper()) if paper else {}
        names = {field.name for field in dataclasses.fields(kind)}
        return kind(**{name: it for name, it in {**first, **settings}.items() if name in names})


class Defence(Entry):
    """A defence, which audits then try by default.

    Attributes:
        name: as `--defences` and the reports call it.
        data: "graph" or "facts".
        code: from the clean data to a list of defences, among which the audit chooses on
            validation data; or its "module:attribute". Each maps data to data, or is a model.
    """


@dataclasses.dataclass(frozen=True)
class Model(Entry):
    """A victim.

    Attributes:
        name: as `--victims`, `--model` and the reports call it.
        data: "graph" or "facts".
        code: makes the victim from no arguments; or its "module:attribute".
        audited: audits train it by default.
    """

    audited: bool = True


class Format(Entry):
    """A layout of files in which `datasets.save` and the command line write data back.

    Attributes:
        name: data goes back in the format that its `source.format` names, which its reader sets.
        data: "graph" or "facts".
        code: from the data to a mapping of file names to functions, each of which writes that file
            to the path that it is given; or its "module:attribute".
    """


_entries: dict[tuple[type, str], Any] = {}


def register(*new: Entry) -> None:
    """Make attacks, defences or models known to this process's commands and audits.

    Args:
        new: entries whose names are not yet taken.

    Example:
        >>> from jaxpoison import registry
        >>> def keep_all(graph):
        ...     return graph
        >>> registry.register(registry.Defence("keep-all", "graph", lambda graph: [keep_all]))
        >>> "keep-all" in registry.entries(registry.Defence, "graph")
        True
    """
    for entry in new:
        require_choice(entry, "data", Wing)
        require((type(entry), entry.name) not in _entries, f"{entry.name} is already registered")
        _entries[type(entry), entry.name] = entry


def entries[Kind: Entry](kind: type[Kind], data: Wing | None = None) -> dict[str, Kind]:
    """List what is registered.

    Args:
        kind: `Attack`, `Defence`, `Model` or `Format`.
        data: "graph" or "facts", for those of one kind of data only.

    Returns:
        The entries by name, in the order of their registration.
    """
    found = (entry for entry in _entries.values() if type(entry) is kind)
    return {entry.name: entry for entry in found if data in (None, entry.data)}


def get[Kind: Entry](kind: type[Kind], name: str, data: Wing | None = None) -> Kind:
    """Look up one entry.

    Args:
        kind: `Attack`, `Defence`, `Model` or `Format`.
        name: its name, in any case.
        data: "graph" or "facts", to accept only one for that kind of data.

    Returns:
        The entry. An unknown name raises an `InputError` that lists the known ones.
    """
    known = {key.lower(): entry for key, entry in entries(kind, data).items()}
    noun = "victim" if kind is Model else kind.__name__.lower()
    require(name.lower() in known, f"{noun}s must be among {', '.join(known)}, not {name!r}")
    return known[name.lower()]


def with_role(role: str, data: Wing) -> Attack:
    return next(entry for entry in entries(Attack, data).values() if entry.audit == role)


def control_of(entry: Attack) -> Attack | None:
    """None for an attack that is itself the control."""
    control = get(Attack, entry.control) if entry.control else with_role("control", entry.data)
    return None if control is entry else control


def _flips(threat: str, *methods: str) -> list[Attack]:
    """The default under the threat's own name, and each method under a longer one."""
    shared: Any = {"config": f"jaxpoison.{threat}:Config", "control": f"{threat}-random"}
    functions = {threat: "attack", f"{threat}-agent": "train"}
    functions |= {f"{threat}-{method}": method for method in methods}
    return [
        Attack(
            name, "graph", f"jaxpoison.{threat}:{it}", audit=None, learns=it == "train", **shared
        )
        for name, it in functions.items()
    ]


def _attack(name: str, data: Wing, code: str, description: str = "", **rest: Any) -> Attack:
    rest = {"audit": "extra" if description else None, "in_paper": True} | rest
    return Attack(name, data, f"jaxpoison.{code}", description, **rest)


def _embedding(name: str, audited: bool = True) -> Model:
    return Model(name, "facts", lambda: name, audited)


_NIPA = {"config": "jaxpoison.nipa:Config", "replay": "jaxpoison.nipa:attack"}
_RATA = {"config": "jaxpoison.rata:Config", "replay": "jaxpoison.rata.training:replay"}
_NIPA_VARIANTS = {
    "nipa-optimised": ("nipa, with the features then optimised", {"features": "optimised"}),
    "nipa-stealth": ("nipa, with nodes that look like real ones", {"stealth": True}),
    "nipa-no-labels": (
        "optimised features and edges, for an attacker that cannot set labels",
        {"labelled": False, "features": "optimised"},
    ),
}
_NIPA_DOES = "copies of real features, with edges and labels chosen by a learning agent"
_RATA_DOES = "up to 50 low-risk facts for each target, chosen by a learning agent"
_GRAPH, _FACTS = "jaxpoison.graph.defences.", "jaxpoison.kg.defences."
register(
    _attack(
        "nipa", "graph", "nipa:train", _NIPA_DOES, audit="main", variants=_NIPA_VARIANTS, **_NIPA
    ),
    _attack("nipa-wo", "graph", "nipa:train", settings={"choose_labels": False}, **_NIPA),
    _attack("random", "graph", "baselines:random", "random labels and edges", audit="control"),
    _attack("preferential", "graph", "baselines:preferential"),
    _attack("fga", "graph", "baselines:fga"),
    _attack("greedy", "graph", "baselines:greedy"),
    *_flips("edges", "greedy", "dice", "random"),
    *_flips("labels", "greedy", "random"),
    _attack("rata", "facts", "rata:train", _RATA_DOES, audit="main", **_RATA),
    _attack("direct-add", "facts", "baselines:direct_add", "five facts by a gradient, at any risk"),
    _attack("criage", "facts", "baselines:criage", settings={"model": "distmult"}),
    _attack("random-facts", "facts", "baselines:random_facts", "random facts", audit="control"),
    _attack("greedy-facts", "facts", "baselines:greedy_facts"),
    Defence("jaccard", "graph", _GRAPH + "pruning:jaccard_options"),
    Defence("cosine", "graph", _GRAPH + "pruning:cosine_options"),
    Defence("low-rank", "graph", _GRAPH + "low_rank:options"),
    Defence("suspect-labels", "graph", _GRAPH + "suspect_labels:options"),
    Defence("gnnguard", "graph", _GRAPH + "gnnguard:options"),
    Defence("median", "graph", _GRAPH + "median_gcn:options"),
    Defence("moderator", "facts", _FACTS + "moderator:options"),
    Defence("bursts", "facts", _FACTS + "bursts:options"),
    Model("gcn", "graph", "jaxpoison.models:GCN"),
    Model("sgc", "graph", "jaxpoison.models:SGC"),
    Model("sage", "graph", "jaxpoison.models:GraphSAGE"),
    Model("gat", "graph", "jaxpoison.models:GAT"),
    Model("appnp", "graph", "jaxpoison.models:APPNP"),
    Model("mlp", "graph", "jaxpoison.models:MLP"),
    *map(_embedding, ("transe", "distmult", "rotate")),
    *(_embedding(name, audited=False) for name in ("transr", "complex")),
    Format("graph-tables", "graph", "jaxpoison.io.graph.node_output:writers"),
    Format("ogb", "graph", "jaxpoison.io.graph.ogb:writers"),
    Format("fact-tables", "facts", "jaxpoison.io.kg.fact_output:writers"),
    Format("openke", "facts", "jaxpoison.io.kg.openke:writers"),
)
