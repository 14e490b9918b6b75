import collections

import numpy as np

import jaxpoison
from jaxpoison import audit, defences


def share_kept(cleaned, facts):
    return cleaned.in_training(facts).mean()


def test_the_moderator_drops_nonsense_and_keeps_the_truth(kg):
    rng = np.random.default_rng(0)
    nonsense = rng.integers([len(kg.entities), len(kg.relations), len(kg.entities)], size=(40, 3))
    cleaned = defences.Moderator(0.1)(kg.with_facts(nonsense))
    assert share_kept(cleaned, nonsense) < 0.4 and share_kept(cleaned, kg.train) > 0.8


def test_a_scan_finds_ratas_bursts(kg, learned):
    rows = audit.scan(kg.with_facts(learned.poison.facts), 20)
    suspects = {(row["head"], row["relation"], row["tail"]) for row in rows}
    assert len(suspects & set(kg.names(learned.poison.facts))) >= 10


def test_bursts_repeats_the_evidence_at_a_burst_and_drops_nothing():
    chain = [(f"n{i}", "above", f"n{i + 1}") for i in range(400)]
    mirrors = [(tail, "below", head) for head, _, tail in chain]
    # Every tenth fact lacks its mirror, but only one of them is at the burst.
    kept = [fact for i, fact in enumerate(mirrors) if i % 10]
    burst = [
        ("n10", directed_relation, f"n{i}")
        for i in range(50, 60)
        for directed_relation in ("above", "below")
    ]
    data = jaxpoison.KnowledgeGraph.from_names(chain + kept[:300] + burst, kept[300:])
    counts = collections.Counter(data.names(defences.Bursts(repeats=5)(data).train))
    assert counts.keys() == set(data.names(data.train))
    assert counts[chain[10]] == 5 and counts[chain[200]] == 1
    assert {counts[fact] for fact in burst} == {1}


def test_a_scan_checks_every_fact_of_a_lone_file(kg):
    facts = kg.names(np.concatenate([kg.train, kg.valid, kg.test]))
    rows = audit.scan(jaxpoison.from_triples(facts))
    assert sorted((row["head"], row["relation"], row["tail"]) for row in rows) == sorted(facts)
    assert len(audit.scan(kg)) == len(kg.train)
