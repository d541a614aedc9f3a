import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import onebit


@pytest.mark.parametrize("among", ["unseen", "held-out"])
@pytest.mark.parametrize("k", [1, 10, 500])
def test_recall_and_ndcg_match_brute_force(planted, among, k):
    train, test = planted[0].split(0.05)
    model = onebit.fit(train)
    scores = onebit.evaluate(model, test, k=k, train=train, among=among)
    liked, allowed = np.zeros(test.shape), np.full(test.shape, among == "unseen")
    liked[test.positions], allowed[test.positions], allowed[train.positions] = test.y, True, False
    popular = np.bincount(train.cols, train.y) - np.arange(200) / 1000  # the first wins a tie
    rows = liked.any(axis=1)
    for prefix, values in ("", model.complete().to_numpy()), ("popular_", popular):
        values = np.where(allowed, values, -9)[rows]
        listed = np.take_along_axis(liked[rows], np.argsort(-values)[:, :k], 1)
        recall = np.mean(listed.sum(axis=1) / liked[rows].sum(axis=1))
        assert getattr(scores, f"{prefix}recall") == pytest.approx(recall)
        assert getattr(scores, f"{prefix}ndcg") == pytest.approx(
            ndcg_score(liked[rows], values, k=k)
        )


def test_lists_need_the_training_answers(planted, model):
    with pytest.raises(onebit.InputError, match="`train`"):
        onebit.evaluate(model, planted[0], k=5)
    with pytest.raises(onebit.InputError, match="has cells of `test`"):
        onebit.evaluate(model, planted[0].split()[1], k=5, train=planted[0])
