"""Seeded graphs, for runs without data or network, and for pretraining.

The constants are our own choice, and are fitted to no data set.
"""

import dataclasses

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph

WORDS_PER_NODE, TEMPLATES = 24, 12
WORD_SPREAD = 0.7  # how much of `activity_spread` the number of a node's words has
CLASS_SPREAD = 5.0  # of dense features' class means, for each unit of `on_topic`


@dataclasses.dataclass(frozen=True)
class _Recipe:
    """Nodes fall into communities, which set their edges and features, and have a class each."""

    nodes: int
    features: int  # 0 for none
    degree: float
    dense: bool
    classes: np.ndarray  # [communities]
    homophily: float = 0.75  # the chance that an edge is drawn within its community
    across: bool = False  # such an edge goes to the next community instead
    on_topic: float = 0.2  # the chance that a word is drawn from its community's topic
    words: int = WORDS_PER_NODE
    label_noise: float = 0.0  # the chance that a node takes another node's label
    activity_spread: float = 0.0  # of the logarithm of a node's share of the edges
    twins: float = 0.0  # the share of the nodes that copy the links of one of a few others


def synthetic(
    seed: int = 0,
    nodes: int = 1000,
    classes: int = 5,
    features: int = 400,
    degree: float = 4.0,
    dense: bool = False,
) -> Graph:
    """Generate a graph with heavy-tailed degrees, whose edges mostly join nodes of one class.

    Args:
        seed: draws the graph and its 10/10/80 split.
        nodes: the number of nodes.
        classes: the number of classes.
        features: the number of features.
        degree: the mean degree, before repeated edges and self-loops are dropped.
        dense: give Gaussian embeddings as features, instead of bags of words.

    Returns:
        The graph.
    """
    return _generate(seed, _Recipe(nodes, features, degree, dense, np.arange(classes)))


def synthetic_family(seed: int) -> Graph:
    """Generate one of a wide family of graphs, on which NIPA's shipped policy was trained.

    They have 600 to 2,000 nodes, a mean degree of 3 to 70, and 2 to 9 classes, of equal or very
    unequal sizes. Degrees are even or heavy-tailed. Edges stay within a class always, often or
    seldom. The features are bags of words, Gaussian embeddings, or absent.

    Args:
        seed: picks the member, and draws it and its 10/10/80 split.

    Returns:
        The graph.
    """
    rng = np.random.default_rng([seed, 1])

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    # The traits that matter most go in turn, so that a few seeds in a row cover them.
    kind = ("words", "words", "dense", "words", "words", "none", "words")[seed % 7]
    degree = between(*((3, 6), (20, 70), (6, 20))[seed % 3])
    classes = (5, 2, 7, 3, 9, 4, 6, 2)[seed % 8]
    shares = rng.dirichlet(np.full(classes, 0.7 if seed % 2 else 10))
    further = rng.choice(classes, rng.integers(1, 3 * classes), p=shares)
    is_mixed = seed % 5 in (1, 3) and kind != "none"
    recipe = _Recipe(
        nodes=round(between(600, 2000)),
        features={"words": round(between(400, 8000)), "dense": 64, "none": 0}[kind],
        degree=degree,
        dense=kind == "dense",
        classes=np.r_[np.arange(classes), further],
        homophily=rng.uniform(0.3, 0.6) if is_mixed else rng.uniform(0.7, 0.95),
        across=is_mixed and seed % 5 == 3,
        on_topic=rng.uniform(0.12, 0.5) if kind == "words" else rng.uniform(0.5, 0.9),
        words=round(between(8, 40)),
        label_noise=rng.uniform(0.0, 0.6) ** 2,
        activity_spread=rng.uniform(0.8, 1.4) if seed % 4 else 0.3,
        twins=rng.uniform(0.1, 0.4) if degree > 6 and seed % 2 else 0.0,
    )
    return _generate(seed, recipe)


def _generate(seed: int, recipe: _Recipe) -> Graph:
    rng, nodes, features = np.random.default_rng(seed), recipe.nodes, recipe.features
    count = len(recipe.classes)
    community = rng.integers(count, size=nodes)

    def draw(owners: np.ndarray, groups: np.ndarray, weight: np.ndarray, own: float) -> np.ndarray:
        """An item for each owner, by weight: of the owner's community with probability `own`."""
        items = rng.choice(len(groups), len(owners), p=weight / weight.sum())
        loyal = rng.random(len(owners)) < own
        for group in np.unique(groups):
            chosen, share = loyal & (community[owners] == group), weight * (groups == group)
            items[chosen] = rng.choice(len(groups), chosen.sum(), p=share / share.sum())
        return items

    def indicator(rows: np.ndarray, columns: np.ndarray, width: int) -> sp.csr_array:
        counts = sp.csr_array((np.ones(len(rows)), (rows, columns)), (nodes, width))
        return (counts > 0).astype(np.float32)

    citing = np.arange(round(nodes * recipe.degree / 2)) % nodes
    fame = rng.pareto(2.0, nodes) + 0.2
    if recipe.activity_spread:
        activity = rng.lognormal(0, recipe.activity_spread, nodes)
        citing[nodes:] = rng.choice(nodes, len(citing) - nodes, p=activity / activity.sum())
        fame *= activity
    cited = draw(citing, (community - recipe.across) % count, fame, recipe.homophily)
    adjacency = indicator(citing, cited, nodes)
    if recipe.twins:
        # Pages made from one template, or the members of one club, share their links.
        twins, models = np.flatnonzero(rng.random(nodes) < recipe.twins), np.arange(nodes)
        models[twins] = rng.choice(twins[:TEMPLATES], len(twins))
        adjacency, community = adjacency[models], community[models]
    rows = None
    if recipe.dense:
        spread = CLASS_SPREAD * recipe.on_topic / features**0.5
        means = rng.normal(0, spread, (count, features)).astype(np.float32)
        rows = means[community] + rng.standard_normal((nodes, features), np.float32)
    elif features:
        lengths = np.full(nodes, recipe.words)
        if recipe.activity_spread:
            spread = WORD_SPREAD * recipe.activity_spread
            lengths = np.ceil(lengths * rng.lognormal(0, spread, nodes)).astype(int)
        authors, topics = np.repeat(np.arange(nodes), lengths), np.arange(features) % count
        words = draw(authors, topics, rng.lognormal(size=features), recipe.on_topic)
        rows = indicator(authors, words, features)
    labels = recipe.classes[community]
    labels = np.where(rng.random(nodes) < recipe.label_noise, rng.permutation(labels), labels)
    return Graph.of(RawGraph.of_matrices(adjacency, rows, labels, subject=None), seed)
