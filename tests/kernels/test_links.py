import numpy as np
import pytest
from scipy import integrate, special, stats

import onebit
from onebit.kernels.links import tabulate_link

LOG_CDF = {onebit.Logistic: special.log_expit, onebit.Probit: special.log_ndtr}
links = pytest.mark.parametrize("kind", LOG_CDF)


@links
@pytest.mark.parametrize("sigma", [0.18, 1, 3])
def test_loss_matches_scipy(kind, sigma):
    latent = np.linspace(-30, 30, 2001) * sigma
    loss = kind(sigma).loss_terms(latent)[0]
    np.testing.assert_allclose(loss, -LOG_CDF[kind](latent / sigma), rtol=1e-12, atol=1e-13)


@links
def test_derivatives_match_finite_differences(kind):
    link, latent, step = kind(0.7), np.linspace(-12, 12, 481), 1e-5
    differences = (link.loss_terms(latent + step) - link.loss_terms(latent - step)) / (2 * step)
    np.testing.assert_allclose(link.loss_terms(latent)[1:], differences[:2], rtol=1e-6, atol=1e-8)


@links
def test_single_precision_follows_double(kind):
    margins = np.linspace(-20, 20, 1024, dtype=np.float32)
    terms = np.empty((3, 1024), np.float32)
    tabulate_link(kind.number, margins, terms.ravel())
    exact = kind().loss_terms(margins) * [[1], [-1], [1]]
    np.testing.assert_allclose(terms, exact, rtol=2e-5, atol=1e-6)


@links
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_latent_values_keep_finite_and_right_terms(kind, dtype):
    margins = np.tile(np.array([-1000, -40, 40, 1000], dtype), 4)
    terms = np.empty((3, 16), dtype)
    tabulate_link(kind.number, margins, terms.ravel())
    loss, slope, curvature = terms[:, :4]
    np.testing.assert_allclose(loss, -LOG_CDF[kind](margins[:4].astype(float)), 1e-6, 1e-7)
    logistic = kind is onebit.Logistic
    np.testing.assert_allclose(
        slope, [1, 1, 0, 0] if logistic else [1000, 40.025, 0, 0], 1e-5, 1e-9
    )
    np.testing.assert_allclose(curvature, [0] * 4 if logistic else [1, 0.99938, 0, 0], 1e-5, 1e-9)


@pytest.mark.parametrize(("kind", "tolerance"), [(onebit.Logistic, 0.012), (onebit.Probit, 1e-8)])
@pytest.mark.parametrize(("mean", "variance"), [(0.5, 0.3), (-2, 2), (3, 6)])
def test_probability_averages_over_the_gaussian(kind, tolerance, mean, variance):
    link, density = kind(1.3), stats.norm(mean, np.sqrt(variance)).pdf
    exact, _ = integrate.quad(lambda x: link.probability(x) * density(x), -40, 40)
    assert link.probability(mean, variance) == pytest.approx(exact, abs=tolerance)


@pytest.mark.parametrize(("mean", "variance"), [(-6, 4), (-10, 16), (-30, 100)])
def test_a_blurred_logistic_has_the_right_tail(mean, variance):
    link, density = onebit.Logistic(), stats.norm(mean, np.sqrt(variance)).pdf
    exact, _ = integrate.quad(lambda x: link.probability(x) * density(x), -100, 100, points=[0])
    assert link.probability(mean, variance) == pytest.approx(exact, rel=0.25)


@pytest.mark.parametrize("sigma", [0, -1, np.nan, np.inf, "1"])
def test_sigma_must_be_positive(sigma):
    with pytest.raises(onebit.InputError, match="sigma"):
        onebit.Probit(sigma)
