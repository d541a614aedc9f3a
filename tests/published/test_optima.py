"""The convex methods against optima that other solvers found."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import special

import onebit

CASES = sorted((Path(__file__).parent / "reference" / "optima").glob("*.json"))
LINKS = {"logit": onebit.Logistic, "probit": onebit.Probit}
OFFSETS = ("none", "rows", "cols", "both")


def whole(model):
    return model.latent(*np.indices(model.shape))


def reference_problem(path, **settings):
    case = json.loads(path.read_text())
    data = onebit.Observations(case["row"], case["col"], case["y"], shape=tuple(case["shape"]))
    given = case["params"]
    if case["link"] == "squared":
        return case, data, onebit.SquaredLoss(given["lambda"], **settings)
    kinds = {
        "lambda": onebit.NuclearPenalized,
        "tau": onebit.NuclearConstrained,
        "R": onebit.MaxNorm,
    }
    size = next(name for name in kinds if given[name])
    link = LINKS[case["link"]](case["sigma"])
    return case, data, kinds[size](given[size], given["alpha"], link=link, **settings)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_reference_optima_are_met(path):
    case, data, method = reference_problem(path, tol=1e-8)
    model = onebit.fit(data, method)
    matrix, given = whole(model), case["params"]
    assert model.diagnostics.gap <= 1e-8
    assert model.diagnostics.objective == pytest.approx(case["objective"], abs=1e-7)
    np.testing.assert_allclose(matrix, case["X"], atol=1e-3)
    assert np.abs(matrix).max() <= (given["alpha"] or np.inf) * (1 + 1e-12)
    assert np.linalg.norm(matrix, "nuc") <= (given["tau"] or np.inf) * (1 + 1e-12)
    for side in model.rows, model.cols:
        assert (side.means[:, 2:] ** 2).sum(axis=1).max() <= (given["R"] or np.inf) * (1 + 1e-12)


@pytest.mark.filterwarnings("ignore::onebit.ConvergenceWarning")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_gap_is_never_below_the_error_however_early_the_fit_stops(path):
    for rounds in 1, 2, 3, 5, 8, 13:
        case, data, method = reference_problem(path, tol=1e-8, max_rounds=rounds)
        ended = onebit.fit(data, method).diagnostics
        assert -1e-10 <= ended.objective - case["objective"] <= ended.gap + 1e-10


@pytest.mark.parametrize("kind", [onebit.NuclearPenalized, onebit.NuclearConstrained])
@pytest.mark.parametrize(("sigma", "weight"), [(1, 1), (1e-6, 1e9), (1e6, 1e-6)])
def test_single_precision_stays_within_its_gap(kind, sigma, weight):
    drawn, _ = onebit.datasets.simulate((300, 200), 3, 0.3)
    data = onebit.Observations(drawn.rows, drawn.cols, drawn.y, np.full(len(drawn), weight))
    link = onebit.Probit(sigma)
    size = 0.5 * onebit.lam_max(data, link) if kind is onebit.NuclearPenalized else 200 * sigma
    loose, tight = (
        onebit.fit(data, kind(size, link=link, tol=tol)).diagnostics for tol in (1e-4, 1e-9)
    )
    assert -1e-6 < loose.objective - tight.objective < loose.gap


def random_problem(seed):
    """Cells drawn with replacement, with weights for every third seed."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(4, 11, 2).tolist())
    count = int(np.prod(shape) * rng.uniform(0.5, 1.5))
    rows, cols = (rng.integers(size, size=count) for size in shape)
    truth = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    y = rng.random(count) < special.expit(truth[rows, cols])
    weight = rng.uniform(0.2, 3, count) if seed % 3 == 0 else None
    return onebit.Observations(rows, cols, y, weight, shape=shape), rng


def conic_optimum(data, method):
    (m, n), sigma = data.shape, method.link.sigma
    weight = np.ones(len(data)) if data.weight is None else data.weight
    gram = cp.Variable((m + n, m + n), PSD=True)
    by_row, by_col = cp.Variable((m, 1)), cp.Variable((1, n))
    matrix = gram[:m, m:]
    matrix += (method.offsets in ("rows", "both")) * by_row @ np.ones((1, n))
    matrix += (method.offsets in ("cols", "both")) * np.ones((m, 1)) @ by_col
    margins = cp.multiply(2.0 * data.y - 1, matrix[data.positions]) / sigma
    squared = isinstance(method, onebit.SquaredLoss)
    losses = cp.square(1 - margins) / 2 if squared else cp.logistic(-margins)
    ridge = (cp.sum_squares(by_row) + cp.sum_squares(by_col)) / (2 * sigma**2)
    cost = (weight @ losses + ridge) / weight.sum()
    limits = [cp.abs(matrix) <= method.alpha] if method.alpha else []
    if isinstance(method, onebit.MaxNorm):
        limits.append(cp.diag(gram) <= method.radius)
    elif isinstance(method, onebit.NuclearConstrained):
        limits.append(cp.trace(gram) / 2 <= method.radius)
    else:
        cost += method.lam * cp.trace(gram) / 2
    return cp.Problem(cp.Minimize(cost), limits).solve(cp.SCS, eps=1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "kind", ["NuclearPenalized", "NuclearConstrained", "MaxNorm", "SquaredLoss"]
)
def test_random_problems_agree_with_cvxpy(kind, seed):
    data, rng = random_problem(seed)
    settings = {"alpha": rng.uniform(0.4, 1.5) if seed < 5 else None, "offsets": OFFSETS[seed % 4]}
    if kind != "SquaredLoss":
        settings["link"] = onebit.Logistic(rng.uniform(0.5, 2))
    size = {"NuclearConstrained": rng.uniform(2, 10), "MaxNorm": rng.uniform(0.5, 2)}.get(
        kind, rng.uniform(0.2, 0.7) * onebit.lam_max(data)
    )
    method = getattr(onebit, kind)(size, tol=1e-8, **settings)
    model, optimum = onebit.fit(data, method), conic_optimum(data, method)
    assert model.diagnostics.objective == pytest.approx(optimum, abs=1e-7)
    assert np.abs(whole(model)).max() <= (method.alpha or np.inf) * (1 + 1e-12)


def test_lam_max_is_where_the_last_factor_goes(planted):
    data = planted[0]
    gradient = np.zeros(data.shape)
    gradient[data.positions] = (data.y - 0.5) / len(data)
    highest = onebit.lam_max(data)
    assert highest == pytest.approx(np.linalg.norm(gradient, 2), rel=1e-6)
    assert onebit.fit(data, onebit.NuclearPenalized(1.01 * highest)).rank == 0
    assert onebit.fit(data, onebit.NuclearPenalized(0.99 * highest, tol=1e-8)).rank == 1
