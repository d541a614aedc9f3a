"""The peers. Each `fit(train, test, shape)` returns a function that predicts `test`.

`train` and `test` are integer arrays with the columns row, col, y.
"""

import contextlib
import io
import itertools
import warnings

import numpy as np
from scipy import sparse, special

LIBMF_GRID = list(itertools.product((8, 32, 64), (0.002, 0.01, 0.03, 0.05, 0.1), (20, 80)))


def log_loss(y, predicted):
    return float(
        -np.log(np.clip(np.where(y == 1, predicted, 1 - predicted), 1e-6, 1 - 1e-6)).mean()
    )


@contextlib.contextmanager
def silenced():
    sink = io.StringIO()
    with (
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def libmf(train, test, _shape, setting, threads=1):
    """One fit with the logistic loss, at `setting = (k, l2, epochs)`."""
    with silenced():
        from libmf import mf
    width, ridge, epochs = setting
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": ridge, "lambda_q2": ridge}
    solver = mf.MF(
        fun=mf.P_LR_MFC, k=width, nr_iters=epochs, nr_threads=threads, quiet=True, **penalties
    )
    solver.fit(np.column_stack([train[:, :2], 2 * train[:, 2] - 1]))

    def predict():
        # LIBMF has NaN, or no factors at all, for a label that it never saw.
        left, right = (
            np.vstack([factors, np.full(width, np.nan)]).take(test[:, axis], axis=0, mode="clip")
            for axis, factors in enumerate([solver.p_factors(), solver.q_factors()])
        )
        return np.nan_to_num(special.expit(np.vecdot(left, right)), nan=train[:, 2].mean())

    return predict


def libmf_search(train, test, shape):
    """What its user must do: try the grid on a tenth of the answers, then fit them all."""
    held = np.random.default_rng(1).random(len(train)) < 0.1

    def held_out_loss(setting):
        return log_loss(train[held, 2], libmf(train[~held], train[held], shape, setting)())

    return libmf(train, test, shape, min(LIBMF_GRID, key=held_out_loss))


def myfm(train, test, shape):
    """Gibbs sampling at rank 10, for 200 sweeps."""
    from myfm import MyFMClassifier

    def indicators(cells):
        return sparse.hstack(
            [sparse.eye(size, format="csr")[cells[:, axis]] for axis, size in enumerate(shape)]
        ).tocsr()

    sampler = MyFMClassifier(rank=10, random_seed=0)
    with silenced():
        sampler.fit(
            indicators(train), train[:, 2], n_iter=200, n_kept_samples=180, group_shapes=list(shape)
        )
    return lambda: sampler.predict_proba(indicators(test))


def smurff(train, test, shape):
    """Gibbs sampling at rank 10, for 200 sweeps. It predicts while it samples."""
    import smurff

    session = smurff.TrainSession(
        num_latent=10, burnin=100, nsamples=100, seed=0, num_threads=1, threshold=0.0, verbose=0
    )
    signs = (
        sparse.coo_matrix((2.0 * part[:, 2] - 1, tuple(part[:, :2].T)), shape)
        for part in (train, test)
    )
    session.addTrainAndTest(*signs, smurff.ProbitNoise(0.0))
    with silenced():
        samples = session.run()

    def predict():
        margins = {
            tuple(cell.coords): cell.pred_avg / np.sqrt(1 + cell.var / 99) for cell in samples
        }
        return special.ndtr([margins[row, col] for row, col in test[:, :2].tolist()])

    return predict
