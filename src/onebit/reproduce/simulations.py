"""One trial of each simulated experiment. A trial returns records, which become a table's lines."""

import math
from typing import Any, TypeAlias

import numpy as np

import onebit
from onebit import metrics, theory
from onebit.datasets import Truth
from onebit.datasets.simulation import draw_answers
from onebit.links import Link

Records: TypeAlias = list[dict[str, Any]]

SIGMA = 0.18
ALPHA = 1.0
# A tuned fit's error then agrees with a tight one's to two digits.
LOOSE: dict[str, Any] = {"tol": 1e-3, "max_rounds": 40}


def papers_problem(
    size: int, rank: int, observed: float, link: Link, seed: int
) -> tuple[onebit.Observations, Truth]:
    """Ni and Gu's: uniform factors, scaled so that the largest entry is 1."""
    rng = np.random.default_rng([seed, size, rank])
    left, right = rng.uniform(-0.5, 0.5, (2, size, rank))
    truth = Truth(left * ALPHA / np.abs(left @ right.T).max(), right, link)
    return draw_answers(truth, round(observed * size**2), "uniform", rng), truth


def recovery(
    size: int, rank: int, observed: float, sigma: float, baselines: bool, seed: int
) -> Records:
    """A point of Figure 1, or with the baselines one of Figure 2."""
    data, truth = papers_problem(size, rank, observed, onebit.Probit(sigma), seed)
    known: dict[str, Any] = {"alpha": ALPHA, "link": truth.link}
    methods = {
        "Algorithm 1": onebit.RankConstrained(rank, solver="greedy", **known),
        "Bayesian": onebit.Bayesian(link=truth.link),
    }
    if baselines:
        known |= LOOSE
        methods |= {
            "nuclear, textbook": onebit.NuclearConstrained(ALPHA * size * math.sqrt(rank), **known),
            "nuclear, tuned": onebit.NuclearConstrained(**known),
            "max-norm, textbook": onebit.MaxNorm(ALPHA * math.sqrt(rank), **known),
            "max-norm, tuned": onebit.MaxNorm(**known),
        }
    setting = {"size": size, "rank": rank, "observed": observed, "sigma": sigma, "seed": seed}
    models = {name: onebit.fit(data, method, threads=1) for name, method in methods.items()}
    return [
        setting
        | {
            "estimator": name,
            "error": metrics.relative_error(model, truth),
            "converged": model.diagnostics.converged,
        }
        for name, model in models.items()
    ]


def greedy_course(size: int, rank: int, link: Link, steps: int, seed: int) -> Records:
    """Algorithm 1's loss after each step, beside a rank-r optimum and Theorem 3.5's promise."""
    data, truth = papers_problem(size, rank, 0.5, link, seed)

    def fitted(**settings: Any) -> onebit.Model:
        method = onebit.RankConstrained(rank, ALPHA, link=link, **settings)
        return onebit.fit(data, method, threads=1)

    optimum, long_run = fitted(ridge=0), fitted(solver="greedy", steps=steps)
    best = optimum.diagnostics.objective
    values = np.linalg.svdvals(optimum.rows.means @ optimum.cols.means.T)[:rank]
    kappa = theory.contraction(link, ALPHA, values)
    constant = {
        "link": type(link).__name__.lower(),
        "rank": rank,
        "seed": seed,
        "kappa": kappa,
        "error_at_rank": metrics.relative_error(fitted(solver="greedy"), truth),
        "error_at_end": metrics.relative_error(long_run, truth),
        "error_of_optimum": metrics.relative_error(optimum, truth),
        "error_with_ridge": metrics.relative_error(fitted(), truth),
    }
    # The excess over the optimum is a share of that at X = 0.
    return [
        constant
        | {"step": step, "excess": (loss - best) / (math.log(2) - best)}
        | {"bound": float(theory.optimization_error(kappa, step, 1))}
        for step, loss in enumerate([math.log(2), *long_run.diagnostics.history])
    ]


def rate(size: int, rank: int, observations: int, sampling: str, seed: int) -> Records:
    """Salmon et al.'s estimator, on cells drawn with replacement."""
    skew = np.linspace(1, 10, size) if sampling == "skewed" else np.ones(size)
    shape, chances = (size, size), np.outer(skew, skew)
    data, truth = onebit.datasets.simulate(
        shape, rank, observations / size**2, sampling=chances, seed=seed, scale=1
    )
    alpha, constants = np.abs(np.asarray(truth)).max(), theory.sampling_constants(chances)
    model = onebit.fit(data, onebit.NuclearPenalized(alpha=alpha), threads=1)
    zero_lam = onebit.lam_max(data)
    theorem_lam = theory.theorem_lam(shape, observations, alpha, nu=constants.nu)
    return [
        {
            "observations": observations,
            "sampling": sampling,
            "seed": seed,
            "kl": metrics.kl(truth, model),
            "kl_bayesian": metrics.kl(truth, onebit.fit(data, threads=1)),
            "bound": theory.kl_bound(shape, rank, observations, alpha, sampling=constants),
            "tuned_over_lam_max": model.diagnostics.chosen["lam"] / zero_lam,
            "theorem_over_lam_max": theorem_lam / zero_lam,
        }
    ]
