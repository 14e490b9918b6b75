"""An audit's answers in plain words."""

from jaxpoison.audit.backend import RANDOM, Row, Tables, Terms
from jaxpoison.audit.losses import Loss, clear, losses, worse

CHEAP_POINTS = 2.0  # about the scatter of test accuracy between seeds
CAUGHT, HIDDEN = 0.5, 0.25  # shares that the scan finds of the poison that chance would miss
EDITS = {"labels": "new labels", "removed_edges": "fewer edges", "removed_facts": "fewer facts"}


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
    return max(tables["damage"], key=lambda row: worse(row).drop)


def _at(tables: Tables, budget: float | None = None) -> dict[str, Row]:
    """Each attack's damage at a budget; by default, at the largest."""
    budget = budget or max(row["budget"] for row in tables["damage"])
    return {row["attack"]: row for row in tables["damage"] if row["budget"] == budget}


def _metric(terms: Terms, loss: Loss) -> str:
    return loss.prefix.replace("_", " ") + terms.metric


def _spent(terms: Terms, row: Row) -> str:
    edits = (f"{row[name]:,} {words}" for name, words in EDITS.items() if row.get(name))
    return " and ".join([terms.budget_phrase(row), *edits])


def _loss(terms: Terms, victim: str, tables: Tables) -> str:
    row = worst_damage(tables)
    loss, random = worse(row), _at(tables, row["budget"])[RANDOM]
    text = (
        f"With {_spent(terms, row)}, the {victim} model's {_metric(terms, loss)} "
        f"goes from {loss.clean:.1f} to {loss.poisoned:.1f}: a loss of {loss.drop:z.1f} points "
        f"(95% interval {loss.low:z.1f} to {loss.high:z.1f}), by {row['attack']}."
    )
    for other in set(losses(row)) - {loss}:
        text += f" Its {_metric(terms, other)} goes from {other.clean:.1f} to {other.poisoned:.1f}."
    if terms.majority_rate is not None:
        text += f" Always naming the largest class has an accuracy of {terms.majority_rate:.1f}."
    text += f" Random poison of the same budget costs {random[loss.prefix + 'drop']:z.1f}."
    others = [r for r in tables["matrix"] if r["defence"] == "none" and r["victim"] != victim]
    if others:
        drops = ", ".join(
            f"{r['victim']} {worse(r).drop:z.1f}"
            if r["beats_guessing"]
            else f"{r['victim']} unknown, as it is no better than guessing"
            for r in others
        )
        text += f" At the largest budget, {others[0]['attack']} costs other models: {drops}."
    return f"{text} {terms.caveat}".rstrip()


def _smallest(terms: Terms, tables: Tables) -> str:
    sure = [(row, loss) for row in tables["damage"] if (loss := clear(row))]
    if not sure:
        return "At no budget tried did any attack cause a loss whose interval is above zero."
    row, loss = min(sure, key=lambda pair: (pair[0]["budget"], -pair[1].drop))
    text = (
        f"With {_spent(terms, row)}, {row['attack']} costs {loss.drop:.1f} points "
        f"of {_metric(terms, loss)}."
    )
    is_least = row["budget"] == min(each["budget"] for each in tables["damage"])
    return text + " That is the smallest budget tried; less may do harm too." * is_least


def _notice(terms: Terms, tables: Tables) -> str:
    damage = _at(tables)
    scans = {row["attack"]: row for row in tables["detectors"] if row["detector"] == "scan"}
    harmful = [name for name, row in damage.items() if name != RANDOM and clear(row)] or [*scans]
    if not harmful:
        return "The attacks added nothing to notice."
    for attack in sorted({*harmful} - {*scans}):
        return f"Not reliably. {attack} does harm, and a scan cannot single out what it changed."
    lead = {k: 1 - (1 - scans[k]["precision"]) / (1 - scans[k]["chance"]) for k in harmful}
    best, least = max(harmful, key=lead.__getitem__), min(harmful, key=lead.__getitem__)
    verdict = "Probably" if lead[least] >= CAUGHT else "Not reliably"
    verdict = "Probably not" if lead[best] < HIDDEN else verdict
    text = (
        f"{verdict}. Asked for as many suspects as there are poisoned {terms.suspect}, "
        f"jaxpoison scan finds {_found(scans[best])}"
    )
    other = f", but {_found(scans[least])}, which costs {worse(damage[least]).drop:z.1f} points"
    return text + other * (lead[least] < lead[best]) + "."


def _found(scan: Row) -> str:
    luck = f" (a random ranking finds {scan['chance']:.0%})" * (scan["chance"] >= HIDDEN)
    return f"{scan['precision']:.0%} of those of {scan['attack']}{luck}"


def _advice(terms: Terms, tables: Tables) -> str:
    bare, *defences = tables["defences"]
    if not defences:
        return "No defence was tried."
    if not any(map(clear, _at(tables).values())):
        return _why_no_advice(tables)
    # Chosen on validation data, so that the test figures below are a fair check of the choice.
    best = min(
        [r for r in defences if r["validation_cost"] < CHEAP_POINTS] or defences,
        key=lambda r: r["validation_drop"],
    )
    cost = "costs" if best["clean_cost"] >= 0 else "gains"
    lead = (
        f"Use {best['defence']}, the best on validation data. On test data it"
        if best["worst_drop"] <= bare["worst_drop"] / 2
        else f"No defence here is enough. The best on validation data, {best['defence']},"
    )
    return (
        f"{lead} leaves a loss of {best['worst_drop']:z.1f} points in the worst case found "
        f"({best['worst_attack']}), against {bare['worst_drop']:.1f} with no defence, and {cost} "
        f"{abs(best['clean_cost']):.1f} points of {terms.quality} on clean data. "
        "Above all, limit who can add to or edit the training data."
    )


def _why_no_advice(tables: Tables) -> str:
    if any(map(clear, tables["damage"])):
        return (
            "The harm is clear only at a smaller budget than the defences faced. To judge them, "
            "audit again with that as the largest."
        )
    if (drop := worse(worst_damage(tables)).drop) >= CHEAP_POINTS:
        return (
            f"The worst loss, {drop:.1f} points, is too uncertain to judge a defence by, and is no "
            "sign of safety. Audit again with more seeds, more test data or a larger budget."
        )
    return (
        "No attack that was tried did this model clear harm, so no defence can be judged. "
        "That does not show that the model is safe."
    )
