"""Where a graph's tables hold the ids, the labels, the split and the ends of the edges."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison.graph.data.labels import MISSING, could_be_classes, is_same_partition
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import FLAGS, MASKS, PART_OF, Parts, merged, part_named
from jaxpoison.io.graph.features import is_id_heading
from jaxpoison.io.tables import decoding, files, records
from jaxpoison.io.tables.columns import Schema, compounds, plain
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table, canonical, places

LABELS = ("label", "class", "labels", "y", "target", "class_label", "node_label", "ml_target")
NODES = Schema(
    "node_columns",
    {
        "id": ("id", "node_id", "node", "vertex", "vertex_id", "name", "index", "unnamed_0", ""),
        "label": LABELS,
        "split": ("split",),
        "injected": ("injected",),
        **{mask: (mask,) for mask in MASKS.values()},
    },
    required=("id", "label"),
    examples=("id,label,...", "id,...,label"),
)
_STARTS, _ENDS = ("source", "src", "from", "start"), ("target", "dst", "to", "destination", "end")
EDGES = Schema(
    "edge_columns",
    {
        "source": (*_STARTS, *compounds(_STARTS, "id", "node"), "node1", "id1"),
        "target": (*_ENDS, *compounds(_ENDS, "id", "node"), "node2", "id2"),
        "weight": ("weight",),
    },
    required=("source", "target"),
    examples=("source,target,weight",),
)
IDS = Schema("", {"id": NODES.names["id"][:5]}, required=("id",))
SPLIT = Schema("", {**IDS.names, "split": ("split",)}, required=("id",))


def with_headers(nodes: Table, edges: Table) -> tuple[Table, Table]:
    """A first row that names no node of the other table is a header, whatever its words."""
    nodes.require_roles()
    if not nodes.has_header and len(nodes) > 2:
        name, label = (nodes.text(role) for role in NODES.required)
        ends = [canonical(edges.text(role)[1:]) for role in EDGES.required]
        is_linked = any(pc.index(each, canonical(name[:1])[0]).as_py() >= 0 for each in ends)
        is_given = label[0].as_py().lower() not in MISSING
        is_lone = is_given and pc.index(label[1:], label[0]).as_py() < 0
        is_counting = nodes.starts_by_counting() and pc.index(name[1:], name[0]).as_py() >= 0
        if is_counting or (not is_linked and (is_lone or nodes.starts_with_words())):
            nodes = nodes.under_first_row()
    if edges.is_by_place:
        edges = _with_ends(edges, canonical(nodes.text("id")))
    return nodes, edges


def _with_ends(edges: Table, ids: pa.ChunkedArray) -> Table:
    """Under a header of unknown words, the ends are the two columns that hold nothing but nodes."""
    if not edges.has_header and len(edges) > 1:
        first = pa.array([edges.text(role)[0].as_py() for role in EDGES.required])
        is_node = pc.is_in(canonical(first), ids).true_count
        are_words = not is_node and not pc.any(pc.match_substring_regex(first, r"^[\d.]+$")).as_py()
        if are_words or (edges.starts_by_counting() and is_node < 2):
            edges = edges.under_first_row()
        elif edges.starts_by_counting():
            # Too many lists of edges begin so for it to be refused.
            advice = edges.schema.advice(source="0", target="1")
            note = f"the first row, 0 and 1, read as an edge (for pandas's header, give {advice})"
            edges = dataclasses.replace(edges, changes=[*edges.changes, note])
    if edges.has_header and edges.spare() and not edges.schema.order:
        named = edges.schema.named(edges.cells.column_names)
        others = [named.get("weight"), *edges.columns_named(edges.schema.ignored)]
        columns = [i for i in range(edges.cells.num_columns) if i not in others]
        ends = [i for i in columns if pc.all(pc.is_in(canonical(edges.text(i)), ids)).as_py()]
        if len(ends) == 2:
            return edges.with_roles(**named | {"source": ends[0], "target": ends[1]})
    edges.require_roles()
    return edges


def with_id(nodes: Table, edges: Table) -> Table:
    """Of several columns of ids, the one by which the edges name the nodes."""
    headings, current = nodes.cells.column_names, nodes.roles["id"]
    rivals = [
        i
        for i in nodes.spare()
        if is_id_heading(headings[i]) or plain(headings[i]) in ("name", "node", "index")
    ]
    if not rivals or nodes.schema.states("id"):
        return nodes
    chunks = [chunk for role in EDGES.required for chunk in edges.text(role).chunks]
    ends = canonical(pc.unique(pa.chunked_array(chunks, pa.string())))

    ids = {i: canonical(nodes.text(i)) for i in (current, *rivals)}
    distinct = [i for i in ids if len(pc.unique(ids[i])) == len(nodes)]
    fitting = [i for i in distinct if pc.all(pc.is_in(ends, ids[i])).as_py()]
    if current in fitting:
        others = [i for i in fitting if is_id_heading(headings[i]) and ids[i] != ids[current]]
        counters = [[*map(str, range(start, start + len(nodes)))] for start in (0, 1) if others]
        fitting = [current] + [i for i in others if ids[i].to_pylist() not in counters]
    nodes.require_one("id", fitting, "the edges may name the nodes by more than one column")
    return nodes.with_roles(id=fitting[0]) if fitting else nodes


def other_labels(nodes: Table, real: np.ndarray, reading: Reading) -> list[int]:
    """The other columns that are headed as labels are. None is a feature.

    Unless the user has said which holds the classes, they must agree in the `real` rows.
    """
    headings = nodes.cells.column_names
    names = {*map(plain, LABELS)} - {"y" if "x" in map(plain, headings) else ""}
    others = [i for i in nodes.spare() if plain(headings[i]) in names]
    classes = {i: cells for i in others if (cells := _as_classes(nodes, i)) is not None}
    is_stated, beside = nodes.schema.states("label"), nodes.columns_named(["x"])
    if not is_stated and plain(nodes.name("label")) == "y" and beside:
        require(
            pa.types.is_nested(nodes.cells.field(beside[0]).type),
            f"{nodes.path}: 'y' may be a coordinate, as 'x' is. If it holds the classes, give "
            f"{nodes.schema.advice(label='y')}; if not, {nodes.schema.advice(label='HEADING')}",
        )
    if not (is_stated or reading.bins):
        own = nodes.text("label").to_numpy()[real]
        rivals = [i for i, cells in classes.items() if not is_same_partition(own, cells[real])]
        choices = [nodes.roles["label"], *rivals]
        either = " or ".join(repr(headings[i]) for i in choices)
        nodes.require_one("label", choices, f"the classes may be in {either}")
    return list(classes)


def with_split(nodes: Table) -> Table:
    """With the split's column, or its masks, under whatever headings they have."""
    headings, nodes = nodes.cells.column_names, nodes.with_split_column()
    masks = {
        MASKS[part]: i
        for i in reversed(nodes.spare())
        if (part := part_named(headings[i])) and MASKS[part] not in nodes.roles
        if set(pc.unique(pc.utf8_lower(nodes.text(i))).to_pylist()) <= FLAGS
    }
    # A heading such as "test" or "valid" may as well be a feature's.
    bare = {mask: i for mask, i in masks.items() if plain(headings[i]) in PART_OF}
    columns = {**nodes.roles, **masks}
    flags = {m: Numbers(nodes).flags(columns[m]) for m in MASKS.values() if m in columns}
    if "split" in nodes.roles:
        parts = {MASKS.get(part): rows for part, rows in nodes.parts().items()}
        for mask in bare:
            if not np.array_equal(np.flatnonzero(flags[mask]), parts.get(mask, ())):
                del masks[mask]
    elif "train_mask" not in flags:
        if named := {mask: i for mask, i in masks.items() if mask not in bare}:
            raise nodes.doubt("be a mask of a split without training nodes", **named)
        masks = {}
    elif bare and (len(flags) < 2 or np.sum([*flags.values()], axis=0).max() > 1):
        raise nodes.doubt("be a mask of the split", **bare)
    return nodes.with_roles(**masks)


def split_of(
    nodes: Table, ids: pa.Array, folder: Path | None
) -> tuple[Parts, list[str], list[Path]]:
    """The given parts, the columns or files that gave them, and those files."""
    given = {nodes.name("split"): nodes.parts()} if "split" in nodes.roles else {}
    for part, mask in MASKS.items():
        if mask in nodes.roles and (flags := Numbers(nodes).flags(nodes.roles[mask])).any():
            given[nodes.name(mask)] = {part: np.flatnonzero(flags)}
    roles = {r: nodes.name(r) for r in ("split", *MASKS.values()) if r in nodes.roles}
    advice, paths = f"leave a column out with {nodes.ignoring('HEADING')}", list[Path]()
    is_given = any(given.values())
    is_settled = "injected" in nodes.roles or any(map(nodes.schema.states, roles))
    if folder and not (is_given and is_settled):
        # Beside a column of the split, a file that gives none is about something else.
        with contextlib.suppress(*[InputError] * is_given):
            listed, paths = _split_files(folder, ids)
            given[", ".join(path.name for path in paths)] = listed
    advice += f", or the files with {nodes.advice(**roles)}" * bool(paths)
    with naming(nodes.path):
        return merged(given, advice), [*roles.values(), *(path.name for path in paths)], paths


def _split_files(folder: Path, ids: pa.Array) -> tuple[Parts, list[Path]]:
    """The parts that `split.csv`, `split.json` or a file for each part gives, and those files."""
    path = files.find(folder, "split", "splits")
    text = decoding.read_text(path).content if path and path.suffix == ".json" else ""
    if path and records.is_record(text):
        lists = whole.items() if isinstance(whole := json.loads(text), dict) else ()
        tables = {
            part: Table.of(path, {"id": [*map(str, each)]}, IDS)
            for key, each in lists
            if (part := part_named(key)) and each and isinstance(each, list)
        }
    elif path:
        table = _headed(Table.read(path, SPLIT), ids).with_split_column()
        if "split" not in table.roles:
            raise InputError(f"{path} must have an id and train, val or test in each row")
        nodes = _listed_nodes(table, ids)
        return {part: nodes[rows] for part, rows in table.parts().items()}, [path]
    else:
        paths = files.part_files(folder, loosely=False)
        tables = {part: _headed(Table.read(path, IDS), ids) for part, path in paths.items()}
    parts = {part: _listed_nodes(table, ids) for part, table in tables.items()}
    return parts, [*dict.fromkeys(table.path for table in tables.values())]


def read_ids(path: Path, known: list[Any]) -> list[Any]:
    """The ids that a file lists, one to a row, as they are spelled among `known`."""
    ids = pa.array([*map(str, known)])
    # Not `_headed`, which would take a mistyped first id for a header.
    require(len(table := Table.read(path, IDS)), f"{path} names no node; list one id to a line")
    return [known[node] for node in _listed_nodes(table, ids)]


def _headed(table: Table, ids: pa.Array) -> Table:
    """A first row that names no node is a header."""
    is_data = table.has_header or not len(table) or places(table.text("id")[:1], ids)[0] >= 0
    return table if is_data else table.under_first_row()


def _listed_nodes(table: Table, ids: pa.Array) -> np.ndarray:
    nodes = places(names := table.text("id"), ids)
    for row in np.flatnonzero(nodes < 0)[:1]:
        raise InputError(f"{table.where(row)} names {names[row].as_py()!r}, which is no node's id")
    return nodes


def with_feature_table(nodes: Table, ids: pa.Array, path: Path) -> Table:
    """With the columns of a table such as `features.csv`, which has a row for each id."""
    table = Table.read(path, IDS)
    rows, cells = places(ids, table.text("id")), nodes.cells
    if not (table.has_header and len(table) == len(ids) and rows.min() >= 0):
        raise InputError(f"{path} must have a column 'id' and a row for each node, or another name")
    for i in sorted({*table.spare()} - {*table.columns_named(cells.column_names)}):
        cells = cells.append_column(table.name(i), table.text(i).take(rows))
    return dataclasses.replace(nodes, cells=cells)


def _as_classes(nodes: Table, column: int) -> np.ndarray | None:
    if pa.types.is_nested(nodes.cells.field(column).type):
        return None
    cells = nodes.text(column)
    codes = pc.index_in(cells, pc.unique(cells)).to_numpy()
    return cells.to_numpy() if codes.any() and could_be_classes(codes) else None
