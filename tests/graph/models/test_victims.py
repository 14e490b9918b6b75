"""Users' own victims and defences."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpoison
from jaxpoison import Classifier, InputError, baselines, gcn, nipa
from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import blinded

KEY = jax.random.key(0)


def sums(params, graph):
    messages = (graph.nodes @ params)[graph.senders]
    return jax.ops.segment_sum(messages, graph.receivers, len(graph.nodes))


SUMS = Classifier(lambda key, graph: jax.random.normal(key, (graph.nodes.shape[1], 3)), sums)


def centroids(graph, seed):
    rows = (graph.adjacency() @ graph.features.to_scipy()).toarray() + graph.dense_features()
    known = graph.idx_train
    means = np.stack([rows[known[graph.labels[known] == c]].mean(axis=0) for c in graph.classes])
    return rows @ means.T - np.square(means).sum(axis=1) / 2


@pytest.mark.exact_products
def test_a_classifier_sees_the_poisoned_graph_and_no_unused_edge(graph, context):
    problem = dataclasses.replace(
        context, cfg=jaxpoison.AttackConfig(model=SUMS, objective="train_error")
    ).problem()
    plan = draw_plan(context)
    half = plan.replace(edges=jnp.asarray(plan.edges).at[10:].set(309))
    poisoned = jaxpoison.inject(graph, context.poison(plan.replace(edges=plan.edges[:10])))
    params = SUMS.init(KEY, problem.task)
    expected = poisoned.adjacency() @ poisoned.dense_features() @ np.asarray(params)
    np.testing.assert_allclose(SUMS.logits(params, problem.planned(half)).T, expected, atol=1e-4)


def test_shared_shapes_never_show_a_classifier_an_extra_edge(graph):
    assert len(Shapes().fit(SUMS, SUMS.task(graph)).extra("Classifier")[1]) == graph.num_edges


def test_flax_dropout_and_batch_statistics(graph):
    class Net(nn.Module):
        @nn.compact
        def __call__(self, graph, train=False):
            hidden = nn.BatchNorm(not train, momentum=0.5)(nn.Dense(8)(graph.nodes) + 100)
            return nn.Dense(3)(nn.Dropout(0.2, deterministic=not train)(hidden))

    def in_training(params, graph, key):
        return Net().apply(params, graph, True, rngs={"dropout": key}, mutable=["batch_stats"])

    model = Classifier(Net().init, Net().apply, in_training, epochs=30)
    params = model.fit(KEY, task := model.task(graph))
    np.testing.assert_allclose(params["batch_stats"]["BatchNorm_0"]["mean"], 100, atol=3)
    assert (
        model.logits(params, task).argmax(axis=0) == graph.labels
    ).mean() > 0.45  # chance is a third


def test_callbacks_and_defences_see_no_test_label_and_no_mark(graph, trained):
    relabelled, seen = graph.replace(labels=10 * graph.labels + 3), []
    poison = trained.poison.replace(labels=10 * trained.poison.labels + 3)

    def defence(graph):
        seen.append(graph)
        graph.edges[:] = graph.edges[::-1]
        return graph

    def victim(graph, seed):
        seen.append(graph)
        return centroids(graph, seed)

    plain = jaxpoison.evaluate(
        KEY, graph, trained.poison, 1, lambda *a: centroids(*a).argmax(axis=1)
    )
    odd = jaxpoison.evaluate(KEY, relabelled, poison, 1, victim, defence)
    assert (odd.poisoned_predictions == 10 * plain.poisoned_predictions + 3).all()
    assert plain.clean > 0.6 and plain.points_lost > 0
    assert len(seen) == 4 and (relabelled.edges == graph.edges).all()
    assert all((g.labels[g.idx_test] == -1).all() and not len(g.idx_injected) for g in seen)


def test_the_order_of_edges_and_their_ends_hides_the_poison(graph, trained):
    poisoned, rng = jaxpoison.inject(graph, trained.poison), np.random.default_rng(0)
    shuffled = poisoned.replace(edges=rng.permuted(rng.permutation(poisoned.edges), axis=1))
    np.testing.assert_array_equal(blinded(poisoned).edges, blinded(shuffled).edges)


def test_a_defence_that_removes_the_poison_restores_accuracy(graph, trained):
    def perfect(graph):
        return graph.replace(
            edges=graph.edges[graph.edges.max(axis=1) < 300],
            idx_train=graph.idx_train[graph.idx_train < 300],
        )

    assert jaxpoison.evaluate(KEY, graph, trained.poison, 1, centroids, perfect).points_lost == 0


def test_a_callback_picks_the_attackers_poison(graph, cfg):
    sizes = []
    own = dataclasses.replace(cfg, model=lambda g, s: sizes.append(g.num_nodes) or centroids(g, s))
    poison = baselines.greedy(KEY, graph, own).poison
    assert sizes == [300] * 5 + [309] * 9
    assert jaxpoison.evaluate(KEY, graph, poison, 1, centroids).points_lost > 3
    with pytest.raises(InputError, match="not a callback"):
        dataclasses.replace(own, surrogate="model")
    with pytest.raises(InputError, match=r"must be a gcn\.Config"):
        baselines.fga(KEY, graph, own)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"victim": nn.Dense(3)}, r"Classifier\(module.init, module.apply\)"),
        ({"victim": "gat"}, "must be a gcn.Config, a Classifier or a function"),
        ({"victim": lambda g, s: np.zeros(5)}, "must return 300 labels"),
        ({"victim": lambda g, s: np.zeros((300, 2))}, r"or \[300, 3\] scores"),
        ({"victim": Classifier(lambda k, g: (), lambda p, g: jnp.zeros(300))}, "must give"),
        ({"victim": gcn.Config(hidden=10**8)}, "needs about .* GiB .* narrower model"),
        ({"defence": lambda g: None}, "a defence must return a Graph"),
    ],
)
def test_bad_plug_ins_name_their_cause(graph, options, cause):
    with pytest.raises(InputError, match=cause):
        jaxpoison.accuracy(KEY, graph, **options)


def test_a_policy_that_does_not_fit_is_refused(graph, cfg, trained):
    for changes, cause in [
        ({"hidden": 8}, "trained with hidden=32, not 8"),
        ({"structure2vec": True}, "ties it to the number of features"),
    ]:
        with pytest.raises(InputError, match=cause):
            nipa.attack(KEY, graph, trained.policy, dataclasses.replace(cfg, **changes))
    with pytest.raises(InputError, match="not a RATA policy"):
        jaxpoison.rata.attack(KEY, jaxpoison.datasets.synthetic_kg(), trained.policy)
