import numpy as np
import pytest

import onebit


@pytest.mark.parametrize(("observed", "scale"), [(0.15, 2), (0.6, 2), (0.4, 4)])
def test_standard_errors_cover_the_true_offsets_and_factors(observed, scale):
    data, truth = onebit.datasets.simulate((500, 400), 3, observed, scale=scale, offsets=0.7)
    model, latent = onebit.fit(data), np.asarray(truth)
    rows, cols = model.row_table(), model.col_table()
    centred = latent - latent.mean(axis=0) - latent.mean(axis=1, keepdims=True) + latent.mean()
    left, _, right = np.linalg.svd(centred)
    offsets = latent.mean(axis=1) - latent.mean(), latent.mean(axis=0)
    for table, basis, offset in zip((rows, cols), (left, right.T), offsets, strict=True):
        values, errors = np.hsplit(table.to_numpy(), 2)
        # The truth is turned onto the fitted axes, so that its errors are unrelated to the fit.
        factors, basis = values[:, 1:], basis[:, :3]
        turned = basis @ np.linalg.solve(factors.T @ basis, factors.T @ factors)
        covered = abs(values - np.column_stack([offset, turned])) < 1.96 * errors
        assert ((covered.mean(axis=0) > 0.9) & (covered.mean(axis=0) < 0.99)).all()


def test_a_point_estimate_has_no_standard_errors(planted):
    table = onebit.fit(planted[0], onebit.RankConstrained(1, ridge=1e-4)).col_table()
    assert list(table) == ["offset", "factor1"]


@pytest.mark.parametrize("side", ["row", "col"])
def test_similarity_is_the_correlation_of_latent_values(planted, every_cell, side):
    model = onebit.fit(planted[0], onebit.RankConstrained(3, ridge=1e-4, offsets="both"))
    latent = model.latent(*every_cell)
    latent = latent - latent.mean(axis=0) - latent.mean(axis=1, keepdims=True)
    expected = np.corrcoef(latent, rowvar=side == "row")[7]
    found = getattr(model, f"similar_{side}s")(7, k=5)
    assert found[side].tolist() == np.argsort(-expected)[1:6].tolist()
    np.testing.assert_allclose(found.similarity, expected[found[side]], atol=1e-5)


def test_a_row_with_one_answer_is_like_no_other(model):
    larger = model.fold_in(onebit.Observations(["new"], [0], [1]))
    assert larger.similar_rows("new").similarity.max() < 0.5
    assert larger.similar_rows(0).similarity.max() > 0.8
    assert len(larger.similar_rows(0, k=1000)) == 300
    with pytest.raises(onebit.InputError, match="no column labelled 'x'"):
        model.similar_cols("x")
