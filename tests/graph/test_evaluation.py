import numpy as np
import pytest

from jaxpoison import Evaluation

LABELS = np.repeat([7, 3], [80, 20])


def test_a_collapse_to_the_majority_shows_in_balanced_accuracy():
    clean = np.repeat([7, 3, 7, 3], [66, 14, 4, 16])
    found = Evaluation(LABELS, clean[None], np.full((1, 100), 7))
    assert found.points_lost == pytest.approx(82 - 80) and found.majority_rate == 0.8
    assert found.clean_balanced == pytest.approx([(66 / 80 + 16 / 20) / 2])
    assert found.balanced_points_lost == pytest.approx(81.25 - 50)
    assert found.beats_guessing and "guessing" not in str(found)


@pytest.mark.parametrize("guesses", [np.full(100, 7), 10 - LABELS, np.resize([3, 7, 7], 100)])
def test_a_model_that_guesses_is_named(guesses):
    found = Evaluation(LABELS, guesses[None], guesses[None])
    assert not found.beats_guessing and "no better than guessing" in str(found)
