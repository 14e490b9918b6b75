"""The names, fields and parameters that the manual of 0.4.0 shows."""

import inspect
import operator

import pytest

import jaxpoison

RESULT = "poison steps search_seconds steps_per_second"
ATTACK = "key cfg progress checkpoint"
# Each name, with its fields and methods, or its parameters.
SHOWN = {
    "nipa.train nipa.attack": f"{ATTACK} graph policy",
    "nipa.train_without_labels": "key graph cfg",
    "baselines.random baselines.preferential baselines.fga baselines.greedy": f"{ATTACK} graph",
    "baselines.direct_add baselines.criage baselines.random_facts": f"{ATTACK} kg victim",
    "baselines.greedy_facts": f"{ATTACK} kg victim",
    "rata.train": f"{ATTACK} kg victim stand_in policy",
    "rata.attack": f"{ATTACK} kg victim policy tries",
    "nipa.Config rata.Config": "paper",
    "AttackResult": RESULT,
    "nipa.Result": f"{RESULT} objective policy history",
    "nipa.History": "objective returns epsilon loss",
    "nipa.Step": "gain before after source partner label",
    "Injection": "features labels edges create",
    "inject": "graph poison",
    "kg.AttackResult": "poison victim budgets spent",
    "rata.Result": "poison expected_gain policy stand_in history steps search_seconds",
    "rata.History": "gain returns facts",
    "kg.Additions": "facts risk target targets create",
    "Evaluation": "clean poisoned points_lost",
    "accuracy": "key graph seeds victim defence",
    "Statistics": "gini path_length entropy power_law_exponent triangles",
    "kg.Evaluation": "clean poisoned effects",
    "kg.Effect": "clean poisoned drop interval noise within_noise",
    "kg.rank": "victim kg facts",
    "kg.Ranks": "raw filtered mrr hits",
    "audit.run": "key data cfg out name overwrite progress inputs",
    "audit.Config": "budgets victims defences seeds targets episodes",
    "audit.Audit": "findings worst_drop tables html",
    "audit.scan": "data top",
    "Classifier": "init apply apply_in_training",
    "Defended": "victim defence",
    "gcn.Task": "of",
    "gcn.init": "key task hidden",
    "gcn.fit": "key task cfg",
    "gcn.logits": "params task",
    "gcn.fit_logits": "keys task cfg",
    "kg.fit": "key kg model training",
    "kg.Victim": "score plausibility embeddings",
    "kg.Scorer": "score relation_size weights multilinear name",
    "Graph": "edges features labels idx_train idx_val idx_test idx_injected create num_nodes "
    "num_edges classes node_ids label_names adjacency dense_features",
    "datasets.load": "data seed columns node_columns edge_columns",
    "datasets.save": "path data overwrite",
    "datasets.synthetic": "seed nodes classes features degree dense",
    "datasets.synthetic_kg": "seed families",
    "save_policy": "path policy",
    "save_victim": "path victim",
    "load_victim": "path model",
    "hdqn.Problem": "levels horizon reset situation options step finish",
    "hdqn.Options": "given candidates legal",
    "hdqn.QNetwork": "encode values",
    "hdqn.Trainer": "problem network params cfg play",
    "hdqn.Batch": "outcomes returns steps loss",
    "InputError AttackConfig kg.AttackConfig rata.Policy evaluate kg.evaluate statistics "
    "models.GCN models.SGC models.GraphSAGE models.GAT models.APPNP models.MLP defences.Pruning "
    "defences.LowRank defences.SuspectLabels defences.GNNGuard defences.MedianGCN "
    "defences.Moderator defences.Bursts gcn.Config gcn.Params kg.Training kg.MODELS KnowledgeGraph "
    "kg.KnowledgeGraph datasets.NAMES datasets.KG_NAMES from_jraph from_pyg from_networkx "
    "from_frames from_triples to_arrays to_jraph to_pyg to_networkx to_pykeen load_policy "
    "hdqn.Head hdqn.Config": "",
}
PARTS = {name: set(parts.split()) for names, parts in SHOWN.items() for name in names.split()}


@pytest.mark.parametrize("name", PARTS)
def test_the_name_is_still_there(name):
    found = operator.attrgetter(name)(jaxpoison)
    parts = {*dir(found), *inspect.signature(found).parameters} if PARTS[name] else set()
    assert found is not None and PARTS[name] <= parts
