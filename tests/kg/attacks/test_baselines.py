import dataclasses

import jax
import numpy as np
import pytest

from jaxpoison import InputError, KnowledgeGraph, baselines
from jaxpoison.kg import AttackConfig, Training
from jaxpoison.kg.attacks.criage import decode, opposing_query, train_inverter
from jaxpoison.kg.data.incidence import both_ways
from jaxpoison.kg.models.scoring import queries_of

KEY = jax.random.key(0)
CFG = AttackConfig(model="distmult", targets=12, most_facts=10)
METHODS = [baselines.direct_add, baselines.criage, baselines.random_facts, baselines.greedy_facts]


@pytest.fixture
def attack(kg, victims):
    def call(method, **changes):
        cfg = dataclasses.replace(CFG, **changes)
        return method(KEY, kg, cfg, victim=victims(cfg.model))

    return call


def every_fact_about(kg, anchor, column):
    relations, others = np.indices((len(kg.relations), len(kg.entities))).reshape(2, -1)
    facts = np.stack([np.full_like(others, anchor), relations, others], axis=1)
    return facts[:, ::-1] if column else facts


def benefits(victim, target, column, facts):
    """Of DistMult, where one step against the gradient changes each score by a plain product."""
    entities, (relations, _) = jax.device_get(victim.embeddings)
    shift = -relations[target[1]] * entities[target[2 - column]]
    return lambda partner: (relations[facts[:, 1]] * entities[facts[:, partner]]) @ shift


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("risk", "budget"), [("sum", "60%"), ("max", 0.999)])
@pytest.mark.filterwarnings("ignore:the poison is empty")
def test_every_baseline_keeps_the_rules_on_the_same_targets(
    attack, assert_legal, method, risk, budget
):
    result = attack(method, risk=risk, budget=budget)
    assert_legal(result, {"sum": sum, "max": max}[risk], most=10)
    assert len(result.poison.facts) or method is baselines.direct_add
    np.testing.assert_array_equal(result.poison.targets, attack(METHODS[0]).poison.targets)


def test_direct_add_finds_the_most_beneficial_facts(kg, attack, victims):
    poison = attack(baselines.direct_add, sample_share=1.0, targets=1).poison
    target, found = poison.targets[0], []
    for column in (0, 2):
        facts = every_fact_about(kg, target[column], column)
        values = benefits(victims("distmult"), target, column, facts)(2 - column)
        found += zip(
            values[~kg.in_training(facts)], facts[~kg.in_training(facts)].tolist(), strict=True
        )
    assert poison.facts.tolist() == [fact for _, fact in sorted(found, reverse=True)[:5]]


def test_the_shortlist_loses_nothing_for_greedy(kg, attack, victims):
    poison = attack(baselines.greedy_facts, targets=1, budget=100.0).poison
    target, victim, found = poison.targets[0], victims("distmult"), []
    for column in (0, 2):
        for own in (0, 2):
            facts = every_fact_about(kg, target[column], own)
            facts = facts[~kg.in_training(facts) & (facts[:, 0] != facts[:, 2])]
            values = benefits(victim, target, column, facts)(2 - own)
            found += zip(values / (1 - victim.plausibility(facts)), facts.tolist(), strict=True)
    best = sorted(value for value, fact in found if fact != target.tolist())[-10:]
    taken = sorted(max(v for v, fact in found if fact == each) for each in poison.facts.tolist())
    np.testing.assert_allclose(taken, best, rtol=1e-3)


def test_a_percentage_is_of_what_direct_add_spends_on_that_target(attack):
    whole = attack(baselines.direct_add, model="transe", targets=3)
    assert np.bincount(whole.poison.target).tolist() == [5] * 3
    half = attack(baselines.random_facts, model="transe", targets=3, budget="50%")
    np.testing.assert_allclose(half.budgets, whole.spent / 2)
    same = attack(baselines.direct_add, model="transe", targets=3, budget="100%")
    assert sorted(same.poison.risk) == sorted(whole.poison.risk)


def test_trimming_drops_the_riskiest_facts_and_no_more(attack):
    risks = np.sort(attack(baselines.direct_add, model="transe", targets=1).poison.risk)
    trimmed = attack(baselines.direct_add, model="transe", targets=1, budget=risks[:4].sum() - 1e-6)
    assert trimmed.poison.risk.tolist() == risks[:3].tolist()


def test_the_inverter_recovers_entities_and_relations(kg, victims):
    model, tables = victims("distmult").model, victims("distmult").embeddings
    links = both_ways(kg.train)
    params = train_inverter(KEY, model, tables, links)
    entities, ways = decode(params, tables, queries_of(model, tables, links), 4, 2)
    assert (entities == links.anchor[:, None]).any(axis=1).mean() > 0.85
    assert (ways % len(kg.relations) == links.relation[:, None]).any(axis=1).mean() > 0.85


def test_criages_closed_form_keeps_the_length_and_fixes_the_score():
    query, entity = np.random.default_rng(0).normal(size=(2, 5, 16))
    turned = opposing_query(query, entity)
    np.testing.assert_allclose(*(np.linalg.norm(each, axis=1) for each in (turned, query)))
    np.testing.assert_allclose((turned * entity).sum(axis=1), np.sqrt(0.2))


@pytest.mark.parametrize("method", METHODS)
def test_a_budget_too_small_for_any_fact_says_so(attack, method):
    with pytest.warns(UserWarning, match="poison is empty: the budget is too small"):
        assert attack(method, budget=1e-30).poison.facts.shape == (0, 3)


def test_the_users_own_risk_sets_the_prices(kg, attack):
    def only_relation_two(facts, plausibility):
        return np.where(facts[:, 1] == 2, 0.25, np.inf)

    for method in (baselines.greedy_facts, baselines.random_facts):
        poison = attack(method, fact_risk=only_relation_two, budget=1.0, targets=1).poison
        assert poison.facts[:, 1].tolist() == [2] * 4 and poison.risk.tolist() == [0.25] * 4


def test_the_target_sets(kg, attack, victims):
    def drawn(**changes):
        return attack(baselines.random_facts, budget=1.0, **changes).poison.targets

    victim, tests = victims("distmult"), set(kg.codes(kg.test))
    high, low, false = drawn(), drawn(plausibility="low"), drawn(goal="raise")
    assert victim.score(high).min() >= np.median(victim.score(kg.test)) >= victim.score(low).max()
    assert len(set(kg.codes(high)) & tests) == 12
    assert not set(kg.codes(false)) & tests and not kg.in_training(false).any()
    np.testing.assert_array_equal(drawn(targets=kg.names(low)), low)


def test_bad_targets_name_the_cause(kg, attack):
    known, fresh = kg.names(kg.train[:1]), kg.names(kg.test[:1])
    for targets, cause in [
        ([("nobody", *known[0][1:])], "no entity named 'nobody'"),
        ([(known[0][0], "likes", known[0][2])], "no relation named 'likes'"),
        (fresh + known, f"{known[0][0]}.* is already a training fact"),
        (fresh * 2, "listed twice"),
        (fresh[0], "not a .head, relation, tail."),
        (np.array([[0, 99, 1]]), "relation id 99"),
        ([], "holds no fact"),
        (10_000, "cannot draw 10000 targets"),
    ]:
        with pytest.raises(InputError, match=cause):
            attack(baselines.direct_add, targets=targets)


def test_a_victim_must_fit_the_data_and_the_config(kg, victims):
    renamed = KnowledgeGraph(kg.entities[::-1], kg.relations, kg.train, kg.valid, kg.test)
    for data, cfg, cause in [
        (renamed, CFG, "other entities or relations"),
        (kg.with_facts(kg.valid), CFG, "trained on other facts"),
        (kg, AttackConfig(), "is a distmult model, but model is set to transe"),
        (kg, dataclasses.replace(CFG, training=Training(dim=8)), "other settings"),
    ]:
        with pytest.raises(InputError, match=cause):
            baselines.direct_add(KEY, data, cfg, victim=victims("distmult"))
    with pytest.raises(InputError, match="criage needs"):
        baselines.criage(KEY, kg, AttackConfig(model="transe"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"budget": -1}, "budget must be"),
        ({"budget": "half"}, "budget must be"),
        ({"budget": "nan%"}, "budget must be"),
        ({"model": "conve"}, "model must be one of"),
        ({"targets": 0}, "targets must be"),
        ({"model": "rotate", "training": Training(dim=7)}, "even dim"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(InputError, match=cause):
        AttackConfig(**settings)


def test_no_rdf_literal_becomes_a_head(kg):
    entities = [f'"{name}"' if name.startswith("region") else f"<{name}>" for name in kg.entities]
    rdf = dataclasses.replace(kg, entities=entities, relations=[f"<{r}>" for r in kg.relations])
    cfg = AttackConfig(targets=12, budget=20, training=Training(dim=32))
    named = rdf.names(baselines.random_facts(jax.random.key(0), rdf, cfg).poison.facts)
    assert any(tail[0] == '"' for *_, tail in named) and all(head[0] == "<" for head, *_ in named)
