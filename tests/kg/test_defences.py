import jax
import numpy as np

import jaxpoison
from jaxpoison import audit, defences
from jaxpoison.kg.bursts import usual_company

KEY = jax.random.key(0)


def share_kept(cleaned, facts):
    return cleaned.in_training(facts).mean()


def test_the_moderator_drops_nonsense_and_keeps_the_truth(kg):
    rng = np.random.default_rng(0)
    nonsense = rng.integers([len(kg.entities), len(kg.relations), len(kg.entities)], size=(40, 3))
    cleaned = defences.Moderator(0.1)(kg.with_facts(nonsense))
    assert share_kept(cleaned, nonsense) < 0.4 and share_kept(cleaned, kg.train) > 0.8


def test_bursts_wins_back_half_of_ratas_damage(kg, learned):
    poison, defence = learned.poison, defences.Bursts(0.05)
    cleaned = defence(poisoned := kg.with_facts(poison.facts))
    assert share_kept(cleaned, poison.facts) < 0.5 and share_kept(cleaned, kg.train) > 0.9
    bare, defended = (
        jaxpoison.evaluate(KEY, kg, poison, defence=d).effects["score"] for d in (None, defence)
    )
    assert defended.poisoned - bare.poisoned > bare.drop / 2
    suspects = [(row["head"], row["relation"], row["tail"]) for row in audit.scan(poisoned, 20)]
    assert len(set(suspects) & set(kg.names(poison.facts))) >= 10


def test_a_facts_usual_company_is_its_mirror(kg):
    facts = [("person_0", "parent_of", "person_9"), ("person_0", "lives_in", "town_1")]
    company = [set(kg.names(each)) for each in usual_company(kg, kg.ids(facts))]
    assert company == [{facts[0], ("person_9", "child_of", "person_0")}, {facts[1]}]
