import numpy as np
import pytest
from sklearn import metrics

import onebit
from onebit.analysis.scores import score


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_match_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0.01, 0.99, 3000).round(2) + 0.001  # with ties
    y = (rng.random(3000) < predicted).astype(np.int8)
    weight = rng.uniform(0, 3, 3000) if weighted else np.ones(3000)
    scores = score(predicted, y, weight)
    assert scores.log_loss == pytest.approx(metrics.log_loss(y, predicted, sample_weight=weight))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(y, predicted, sample_weight=weight))
    assert scores.brier == pytest.approx(
        metrics.brier_score_loss(y, predicted, sample_weight=weight)
    )
    assert scores.accuracy == pytest.approx(
        metrics.accuracy_score(y, predicted > 0.5, sample_weight=weight)
    )


def test_calibration_error_is_over_ten_bins_of_equal_count():
    rng = np.random.default_rng(0)
    predicted = rng.random(1000)
    y = (rng.random(1000) < predicted**2).astype(np.int8)
    gaps = [
        abs(y[part].mean() - predicted[part].mean()) for part in np.split(predicted.argsort(), 10)
    ]
    assert score(predicted, y, np.ones(1000)).calibration_error == pytest.approx(np.mean(gaps))


def test_evaluate_matches_cells_by_label_and_accepts_only_yeses(model):
    scores = onebit.evaluate(model, onebit.Observations([250, 9], [3, 120], [1, 1]))
    assert scores.log_loss == pytest.approx(-np.log(model.predict([250, 9], [3, 120])).mean())
    assert np.isnan(scores.auc)
