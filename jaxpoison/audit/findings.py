"""An audit's answers in plain words."""

from collections.abc import Mapping

from jaxpoison.audit.bench import RANDOM, Row, Terms

Tables = Mapping[str, list[Row]]
CHEAP_POINTS = 2.0
CAUGHT, HIDDEN = 0.5, 0.25  # shares of the poison among the scan's top suspects


def findings(terms: Terms, victim: str, tables: Tables) -> dict[str, str]:
    """By question."""
    return {
        "How much can I lose?": _loss(terms, victim, tables),
        "To how small an attack?": _smallest(terms, tables),
        "Would I notice?": _notice(terms, tables),
        "What should I do?": _advice(terms, tables),
    }


def worst_damage(tables: Tables) -> Row:
    """Over all budgets, since a search need not do better with more."""
    return max(tables["damage"], key=lambda row: row["drop"])


def _at_largest(tables: Tables) -> dict[str, Row]:
    largest = max(row["budget"] for row in tables["damage"])
    return {row["attack"]: row for row in tables["damage"] if row["budget"] == largest}


def _loss(terms: Terms, victim: str, tables: Tables) -> str:
    worst = worst_damage(tables)
    (random,) = (
        r for r in tables["damage"] if (r["attack"], r["budget"]) == (RANDOM, worst["budget"])
    )
    text = (
        f"With {terms.budget_phrase(worst['budget'])}, the {victim} model's {terms.metric} "
        f"goes from {worst['clean']:.1f} to {worst['poisoned']:.1f}: a loss of "
        f"{worst['drop']:.1f} points (95% interval {worst['low']:.1f} to {worst['high']:.1f}), "
        f"by {worst['attack']}. Random poison of the same budget costs {random['drop']:.1f}."
    )
    others = [r for r in tables["matrix"] if r["defence"] == "none" and r["victim"] != victim]
    if others:
        losses = ", ".join(f"{row['victim']} {row['drop']:.1f}" for row in others)
        text += f" At the largest budget, {others[0]['attack']} costs other models: {losses}."
    return text


def _smallest(terms: Terms, tables: Tables) -> str:
    rows = [row for row in tables["damage"] if row["attack"] == terms.attack]
    if not (sure := [row for row in rows if row["low"] > 0]):
        return f"At no budget tried did {terms.attack} cause a loss whose interval is above zero."
    budget, drop = terms.budget_phrase(sure[0]["budget"]), sure[0]["drop"]
    text = f"With {budget}, {terms.attack} costs {drop:.1f} points."
    return text + " That is the smallest budget tried; less may do harm too." * (sure[0] is rows[0])


def _notice(terms: Terms, tables: Tables) -> str:
    damage = _at_largest(tables)
    caught = {r["attack"]: r["precision"] for r in tables["detectors"] if r["detector"] == "scan"}
    if not caught:
        return "The attacks added nothing to notice."
    harmful = [attack for attack in caught if damage[attack]["low"] > 0] or list(caught)
    best, least = max(harmful, key=caught.__getitem__), min(harmful, key=caught.__getitem__)
    verdict = "Probably" if caught[least] >= CAUGHT else "Not reliably"
    verdict = "Probably not" if caught[best] < HIDDEN else verdict
    text = (
        f"{verdict}. Asked for as many suspects as there are added {terms.suspect}, jaxpoison scan "
        f"finds {caught[best]:.0%} of those of {best}"
    )
    harm = damage[least]["drop"]
    other = f", but {caught[least]:.0%} of those of {least}, which costs {harm:.1f} points"
    return text + other * (caught[least] < caught[best]) + "."


def _advice(terms: Terms, tables: Tables) -> str:
    bare, *defences = tables["defences"]
    if not defences:
        return "No defence was tried."
    if _at_largest(tables)[bare["worst_attack"]]["low"] <= 0:
        return "The largest budget did this model no clear harm, so no defence can be judged."
    best = min(
        [r for r in defences if r["clean_cost"] < CHEAP_POINTS] or defences,
        key=lambda r: r["worst_drop"],
    )
    cost = "costs" if best["clean_cost"] >= 0 else "gains"
    share = 1 - best["worst_drop"] / bare["worst_drop"]
    lead = (
        f"Use {best['defence']}. It"
        if share >= 0.5
        else f"No defence here is enough. The best, {best['defence']},"
    )
    return (
        f"{lead} leaves a loss of {best['worst_drop']:.1f} points in the worst case found "
        f"({best['worst_attack']}), against {bare['worst_drop']:.1f} with no defence, and {cost} "
        f"{abs(best['clean_cost']):.1f} points of {terms.quality} on clean data. "
        f"Above all, limit who can add {terms.suspect} to the training data."
    )
