"""Every call and command on a small and a tenfold larger input, beside the obvious other way.

Fitting, reading and the calls with a peer of their own have their own benchmarks, so here they
only show how they grow.
"""

import argparse
import io
import os
import pickle
import re
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse, special, stats
from scipy.sparse.linalg import svds
from sklearn import metrics
from sklearn.impute import KNNImputer
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import onebit
from onebit.sklearn import OneBitImputer

ROWS, COLS, RANK, OBSERVED = 700, 900, 6, 0.11  # the small input; the large has ten times the rows
PRELUDE = """import onebit, pandas as pd
from onebit import fit, load
read = lambda: onebit.Observations.from_frame(pd.read_csv('answers.csv'))
"""
LEAST_SECONDS = 0.25


def seconds(call):
    first = timeit.timeit(call, number=1)
    return min(
        first, *timeit.repeat(call, number=1, repeat=int(np.clip(LEAST_SECONDS / first, 2, 200)))
    )


class Case:
    """One input, as onebit holds it and as a user of NumPy and pandas would."""

    def __init__(self, rows, folder):
        self.folder, self.shape = folder, (rows, COLS)
        self.data, self.truth = onebit.datasets.simulate(
            self.shape, RANK, OBSERVED, offsets=0.6, seed=7
        )
        self.train, self.test = self.data.split()
        self.frame = self.data.to_frame()
        self.table = self.frame.pivot(index="row", columns="col", values="y")
        self.model = onebit.fit(self.train)
        self.lam = 0.5 * onebit.lam_max(self.train)
        self.point = onebit.fit(self.train, onebit.NuclearPenalized(self.lam))
        self.frame.to_csv(folder / "answers.csv", index=False)
        self.model.save(folder / "model")


def data_calls(case):
    data, frame, values = case.data, case.frame, case.table.to_numpy()
    rows, cols, y = (frame[name].to_numpy() for name in frame)
    stored = sparse.csr_array((2 * y - 1, (rows, cols)))

    def coded(checked=False):
        if checked:
            frame.duplicated(["row", "col"]).any()
        return (
            pd.factorize(rows, sort=True),
            pd.factorize(cols, sort=True),
            np.isin(y, (0, 1)).all(),
        )

    def filled():
        at = np.nonzero(~np.isnan(values))
        return at, np.isin(values[at], (0, 1)).all()

    yield "Observations", lambda: onebit.Observations(rows, cols, y), coded
    yield "from_frame", lambda: onebit.Observations.from_frame(frame), lambda: coded(True)
    yield "from_matrix", lambda: onebit.Observations.from_matrix(values), filled
    yield (
        "from_matrix, sparse",
        lambda: onebit.Observations.from_matrix(stored),
        lambda: (stored.tocoo().sum_duplicates(), np.unique(stored.data)),
    )
    yield "read", lambda: onebit.read(case.folder / "answers.csv"), None
    yield (
        "to_frame",
        data.to_frame,
        lambda: pd.DataFrame({"row": data.rows, "col": data.cols, "y": y}),
    )
    yield "split", data.split, lambda: train_test_split(frame, test_size=0.2)
    yield (
        "split by row",
        lambda: data.split(by="row"),
        lambda: (
            held := frame.row.isin(frame.row.drop_duplicates().sample(frac=0.2)),
            frame[held],
            frame[~held],
        ),
    )
    parts = [part.to_frame() for part in (case.train, case.test)]
    yield (
        "joined",
        lambda: case.train.joined(case.test),
        lambda: pd.concat(parts).duplicated(["row", "col"]).any(),
    )
    yield "simulate", lambda: onebit.datasets.simulate(case.shape, RANK, OBSERVED), None


def fitting_calls(case):
    train, lines = case.train, np.sqrt(np.prod(case.shape))
    features = np.asarray(case.truth)[:, :5]
    methods = (
        onebit.Bayesian(),
        onebit.RankConstrained(RANK, ridge=case.lam),
        onebit.NuclearPenalized(case.lam),
        onebit.NuclearConstrained(lines),
        onebit.MaxNorm(0.5),
        onebit.SquaredLoss(2 * case.lam),
    )
    for method in methods:
        yield f"fit, {type(method).__name__}", lambda method=method: onebit.fit(train, method), None
    yield "fit, with features", lambda: onebit.fit(train, row_features=features), None
    yield "fit, from a start", lambda: onebit.fit(train, start=case.model), None
    yield (
        "lam_max",
        lambda: onebit.lam_max(train),
        lambda: svds(sparse.csr_array((train.y - 0.5, train.positions)), 1),
    )
    narrow = case.table.to_numpy()[:, :100]
    yield (
        "OneBitImputer",
        lambda: OneBitImputer().fit_transform(narrow),
        (lambda: KNNImputer().fit_transform(narrow)) if len(narrow) == ROWS else None,
    )


def model_calls(case, model, kind):
    """The other way has plain factors, and so no variances, which onebit's answers allow for."""
    (left, right), test = (side.means for side in (model.rows, model.cols)), case.test
    rows, cols, y = test.rows, test.cols, test.y
    index, path = pd.Index(model.rows.labels.values), case.folder / "other"
    seen = sparse.csr_array((np.ones(len(case.train), bool), case.train.positions), case.shape)

    def latent():
        return np.einsum("ij,ij->i", left[index.get_indexer(rows)], right[index.get_indexer(cols)])

    def interval():
        variances = model.rows.posterior[rows, 1], model.cols.posterior[cols, 1]
        spread = (
            variances[0] * (right[cols] ** 2 + variances[1]) + left[rows] ** 2 * variances[1]
        ).sum(axis=1)
        return special.expit(latent() + np.outer([-1.96, 1.96], np.sqrt(spread)))

    def complete():
        spread = (
            sum(
                a @ b.T
                for a, b in (
                    (model.rows.posterior[:-1, 1], right**2),
                    (left**2, model.cols.posterior[:-1, 1]),
                )
            )
            if model.has_posterior
            else 0
        )
        return pd.DataFrame(special.expit(left @ right.T / np.sqrt(1 + np.pi / 8 * spread)))

    def top():
        values = left @ right.T
        values[seen.nonzero()] = -np.inf
        best = np.argpartition(-values, 10)[:, :10]
        return pd.DataFrame(
            {"col": best.ravel(), "p": special.expit(np.take_along_axis(values, best, 1)).ravel()}
        )

    def scores():
        chance = special.expit(latent())
        return [
            score(y, chance)
            for score in (metrics.log_loss, metrics.roc_auc_score, metrics.brier_score_loss)
        ]

    def save():
        with path.with_suffix(".npz").open("wb") as file:
            np.savez(
                file, model.rows.posterior, model.cols.posterior, index, model.cols.labels.values
            )
            file.flush()
            os.fsync(file.fileno())

    def similar():
        units = left / np.linalg.norm(left, axis=1, keepdims=True)
        return pd.Series(units @ units[5], index).nlargest(11)

    model.save(path), save()
    yield f"latent, {kind}", lambda: model.latent(rows, cols), latent
    yield f"predict, {kind}", lambda: model.predict(rows, cols), lambda: special.expit(latent())
    yield f"complete, {kind}", model.complete, complete
    yield f"top_k, {kind}", lambda: model.top_k(exclude=case.train), top
    yield f"evaluate, {kind}", lambda: onebit.evaluate(model, test), scores
    yield (
        f"evaluate lists, {kind}",
        lambda: onebit.evaluate(model, test, k=10, train=case.train),
        lambda: (scores(), top(), top()),
    )
    yield (
        f"row_table, {kind}",
        model.row_table,
        lambda: pd.DataFrame(np.linalg.svd(left - left.mean(axis=0), full_matrices=False).U, index),
    )
    yield f"similar_rows, {kind}", lambda: model.similar_rows(5), similar
    yield f"fold_in, {kind}", lambda: model.fold_in(case.train, replace=True), None
    yield (
        f"save, {kind}",
        lambda: model.save(path),
        save,
    )
    yield (
        f"load, {kind}",
        lambda: onebit.load(path),
        lambda: dict(np.load(path.with_suffix(".npz"))),
    )
    yield f"pickle, {kind}", lambda: pickle.loads(pickle.dumps(model)), None
    if model.has_posterior:
        yield "interval", lambda: model.interval(rows, cols), interval
        yield "next_questions", lambda: model.next_questions(5, exclude=case.train), None


def analysis_calls(case):
    model, truth, data = case.model, case.truth, case.data

    def both():
        return special.expit(np.asarray(truth)), special.expit(
            model.rows.means @ model.cols.means.T
        )

    yield (
        "metrics.kl",
        lambda: onebit.metrics.kl(truth, model),
        lambda: (
            pair := both(),
            (special.rel_entr(*pair) + special.rel_entr(1 - pair[0], 1 - pair[1])).mean(),
        ),
    )
    yield (
        "metrics.hellinger",
        lambda: onebit.metrics.squared_hellinger(truth, model),
        lambda: (
            pair := np.array(both()),
            (np.diff(pair**0.5, axis=0) ** 2 + np.diff((1 - pair) ** 0.5, axis=0) ** 2).mean(),
        ),
    )
    yield (
        "metrics.relative_error",
        lambda: onebit.metrics.relative_error(truth, model),
        lambda: (
            np.linalg.norm((true := np.asarray(truth)) - model.rows.means @ model.cols.means.T)
            / np.linalg.norm(true)
        ),
    )
    yield (
        "metrics.mae",
        lambda: onebit.metrics.mae(model, truth),
        lambda: abs(np.asarray(truth) - model.rows.means @ model.cols.means.T).mean(),
    )
    yield (
        "metrics.spikiness",
        lambda: onebit.metrics.spikiness(model),
        lambda: abs(whole := model.rows.means @ model.cols.means.T).max() / np.linalg.norm(whole),
    )
    yield (
        "metrics.low_rank_ratio",
        lambda: onebit.metrics.low_rank_ratio(model),
        lambda: np.linalg.svdvals(model.rows.means @ model.cols.means.T).sum(),
    )
    yield "theory.link_constants", lambda: onebit.theory.link_constants(onebit.Probit(), 2), None
    yield "ideal_points", lambda: onebit.ideal_points(data), None
    yield "item_response", lambda: onebit.item_response(data), None
    scored = onebit.item_response(data)
    ability, error = scored.persons.ability, scored.persons.ability_se
    yield "score", lambda: scored.score(data), None
    yield (
        "expected_scores",
        scored.expected_scores,
        lambda: case.table.fillna(scored.model.complete()).mean(axis=1),
    )
    yield (
        "beats",
        lambda: scored.beats(5, ability.index),
        lambda: stats.norm.cdf((ability[5] - ability) / np.hypot(error[5], error)),
    )
    yield "test_information", scored.test_information, None
    pictures = {
        "calibration": (model, case.test),
        "convergence": (model,),
        "factor_map": (model,),
        "sorted_table": (model, data),
        "strengths": (model,),
        "ideal_points": (scored,),
        "item_curves": (scored,),
    }
    for name, given in pictures.items():

        def draw(name=name, given=given):
            figure = Figure()
            getattr(onebit.plot, name)(*given, ax=figure.add_subplot())
            figure.savefig(io.BytesIO())

        yield f"plot.{name}", draw, None
    yield "write_report", lambda: onebit.write_report(data, case.folder / "page.html"), None


def commands(case):
    """Beside a script that does the same job with the library and pandas."""

    def process(*arguments):
        return lambda: subprocess.run(
            [sys.executable, *arguments], cwd=case.folder, check=True, capture_output=True
        )

    scripts = {
        "fit answers.csv -o out": "fit(read()).save('out')",
        "complete answers.csv -o out.csv": "fit(read()).complete().stack().to_csv('out.csv')",
        "predict model answers.csv -o out.csv": (
            "m, f = load('model'), pd.read_csv('answers.csv'); f['p'] = m.predict(f.row, f.col)\n"
            "f['low'], f['high'] = m.interval(f.row, f.col); f.to_csv('out.csv')"
        ),
        "top model --exclude answers.csv -o out.csv": (
            "load('model').top_k(exclude=read()).to_csv('out.csv')"
        ),
        "fold-in model answers.csv --replace -o out": (
            "load('model').fold_in(read(), True).save('out')"
        ),
        "evaluate answers.csv": "train, test = read().split(); onebit.evaluate(fit(train), test)",
        "ideal-points answers.csv -o out.csv": (
            "onebit.ideal_points(read()).voters.to_csv('out.csv')"
        ),
        "item-response answers.csv -o out.csv": (
            "s = onebit.item_response(read())\n"
            "s.persons.join(s.expected_scores()).to_csv('out.csv')"
        ),
        "report answers.csv -o out.html": "onebit.write_report(read(), 'out.html')",
    }
    for line, script in scripts.items():
        other = process("-c", PRELUDE + script)
        yield f"onebit {line.split()[0]}", process("-m", "onebit", *line.split()), other


def start_up():
    def process(*arguments, **options):
        return lambda: subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, **options
        )

    numpy, numba = (
        seconds(process("-c", f"import {names}")) for names in ("numpy", "numba, scipy.sparse")
    )
    complete = "-m", "onebit", "complete", onebit.datasets.senate_path()
    with tempfile.TemporaryDirectory() as empty:
        first = timeit.timeit(
            process(*complete, env=os.environ | {"NUMBA_CACHE_DIR": empty}), number=1
        )
    print(
        f"import onebit: {seconds(process('-c', 'import onebit')) / numpy:.2f} times import numpy"
    )
    print(f"onebit --help: {seconds(process('-m', 'onebit', '--help')) / numpy:.2f} times")
    print(f"complete: {seconds(process(*complete)) / numba:.2f} times import numba, scipy.sparse")
    print(f"complete on first use: {first / numba:.1f} times")


def measure(rows, only):
    with tempfile.TemporaryDirectory() as folder:
        case = Case(rows, Path(folder))
        groups = (
            *(data_calls(case), fitting_calls(case)),
            *(model_calls(case, case.model, "default"), model_calls(case, case.point, "published")),
            *(analysis_calls(case), commands(case)),
        )
        return {
            name: (seconds(ours), seconds(other) if other else np.nan)
            for group in groups
            for name, ours, other in group
            if re.search(only, name)
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the calls")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        small, large = (
            pd.DataFrame(measure(rows, only), ["ours", "other"]).T for rows in (ROWS, 10 * ROWS)
        )
    columns = {"small ms": 1e3 * small.ours, "ratio": small.ours / small.other}
    columns |= {"large ms": 1e3 * large.ours, "large ratio": large.ours / large.other}
    print(pd.DataFrame(columns | {"growth": large.ours / small.ours}).round(2).to_string(na_rep=""))
    if not only:
        start_up()


if __name__ == "__main__":
    main()
