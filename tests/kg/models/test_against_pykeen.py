"""Runs where the `peers` extra is installed."""

import dataclasses

import jax
import numpy as np
import pytest

from jaxpoison.kg import MODELS, rank

evaluation = pytest.importorskip("pykeen.evaluation")
torch = pytest.importorskip("torch")


@pytest.mark.parametrize("model", MODELS)
def test_pykeens_evaluator_agrees_on_the_same_scores(kg, victims, model):
    victim = victims(model)
    if model == "distmult":
        coarse = jax.tree.map(np.round, victim.embeddings)
        victim = dataclasses.replace(victim, embeddings=coarse)
    known = torch.tensor(np.concatenate([kg.train, kg.valid, kg.test]), dtype=torch.long)
    batch, judge = torch.tensor(kg.test, dtype=torch.long), evaluation.RankBasedEvaluator()
    for side, column in (("head", 0), ("tail", 2)):
        rivals = np.repeat(kg.test[:, None], len(kg.entities), axis=1)
        rivals[..., column] = np.arange(len(kg.entities))
        scores = torch.tensor(victim.score(rivals))
        true = scores[torch.arange(len(batch)), batch[:, column]].clone()
        dropped, _ = evaluation.evaluator.create_sparse_positive_filter_(
            batch, known, filter_col=column
        )
        scores = evaluation.evaluator.filter_scores_(scores, dropped)
        scores[torch.arange(len(batch)), batch[:, column]] = true
        judge.process_scores_(batch, side, scores, true_scores=true[:, None])
    theirs, ours = judge.finalize(), rank(victim, kg)
    assert ours.mrr() == pytest.approx(theirs.get_metric("both.realistic.mrr"), abs=1e-6)
    for k in (1, 3, 10):
        assert ours.hits(k) == pytest.approx(theirs.get_metric(f"both.realistic.hits_at_{k}"))
