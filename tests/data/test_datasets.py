import numpy as np
import pytest

import onebit
from onebit.datasets import simulate


def test_the_senate_has_its_names_parties_and_votes():
    data = onebit.datasets.senate()
    assert (data.shape, len(data)) == ((102, 645), 62_857)
    first_axis = onebit.fit(data).row_table()["factor1"]
    assert first_axis["OBAMA (D IL)"] * first_axis["MCCAIN (R AZ)"] < 0


def test_uniform_sampling_has_no_repeats_and_follows_the_link():
    data, truth = simulate((300, 200), 4, 0.5, onebit.Probit(2))
    assert len(data) == len(data.to_frame().drop_duplicates(["row", "col"])) == 30_000
    assert np.linalg.matrix_rank(np.asarray(truth)) == 4
    assert np.asarray(truth).std() == pytest.approx(2, rel=0.15)
    chances = truth.predict(data.rows, data.cols)
    for part in chances < 0.3, chances > 0.7:
        assert data.y[part].mean() == pytest.approx(chances[part].mean(), abs=0.01)


@pytest.mark.parametrize("sampling", [([1, 3], [1, 1, 0]), np.outer([1, 3], [1, 1, 0])])
def test_other_sampling_follows_its_chances_with_replacement(sampling):
    data, _ = simulate((2, 3), 1, 10_000, sampling=sampling)
    counts = np.bincount(3 * data.rows + data.cols, minlength=6)
    np.testing.assert_allclose(counts / len(data), np.array([1, 1, 0, 3, 3, 0]) / 8, atol=0.01)


@pytest.mark.parametrize(
    "options",
    [{"observed": 2}, {"sampling": "zipf"}, {"sampling": [[1]]}, {"rank": 300}, {"shape": 5}],
)
def test_impossible_simulations_are_refused(options):
    with pytest.raises(onebit.InputError):
        simulate(**options)
