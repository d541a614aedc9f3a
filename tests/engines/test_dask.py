import os
import signal
import socket
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import onebit


@pytest.fixture(scope="module")
def ratings(planted):
    frame = planted[0].to_frame()
    stars = np.where(frame.y, 5.0, 2.0)
    stars[::50] = np.nan
    return pd.DataFrame(
        {"when": 0, "user": "u" + frame.row.astype(str), "item": frame.col * 7, "rating": stars}
    )


@pytest.fixture
def folder(ratings, tmp_path):
    """In several files, of which one is empty and some lack most rows."""
    path = tmp_path / "ratings"
    path.mkdir()
    for number, part in enumerate(np.split(ratings.sort_values("user").index, [0, 100, 9000])):
        ratings.loc[part].to_parquet(path / f"part{number}.parquet")
    return path


def assert_same(model, expected):
    pd.testing.assert_frame_equal(model.complete(), expected.complete(), atol=2e-3)


def test_parquet_and_frames_give_the_local_fit(client, ratings, folder):
    expected = onebit.fit(onebit.read(folder / "*.parquet", threshold=4))
    for source in folder, str(folder / "*.parquet"), dd.from_pandas(ratings, npartitions=20):
        assert_same(onebit.fit(onebit.Partitioned(source, threshold=4), client=client), expected)


def test_a_plain_frame_or_path_needs_no_options(client, planted, model, tmp_path):
    frame = planted[0].to_frame().set_axis(["a", "b", "c"], axis=1)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in dd.from_pandas(frame, npartitions=3), tmp_path / "a.parquet":
        assert_same(onebit.fit(source, client=client), model)
    with pytest.raises(onebit.InputError, match="need a Dask `client`"):
        onebit.fit(dd.from_pandas(frame))


@pytest.mark.parametrize("duplicates", ["keep", "first", "last"])
def test_repeats_across_partitions(client, ratings, duplicates):
    both = pd.concat(
        [ratings, ratings[:3000].assign(rating=np.resize([1, 5, np.nan], 3000))], ignore_index=True
    )
    options = {
        "row": "user",
        "col": "item",
        "value": "rating",
        "threshold": 4,
        "duplicates": duplicates,
    }
    spread = onebit.Partitioned(dd.from_pandas(both, npartitions=4), **options)
    assert_same(
        onebit.fit(spread, client=client),
        onebit.fit(onebit.Observations.from_frame(both, **options)),
    )


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"row": [0], "col": [0], "y": [1]}, "repeat a cell, such as row 0"),
        ({"row": [5], "col": [0], "y": [3]}, "b.parquet"),
        ({"row": [5], "col": [0], "y": [-1]}, "spell a no in different ways"),
        ({"row": ["x"], "col": [0], "y": [1]}, "integers in some partitions"),
        ({"row": [5], "col": [0]}, "lacks the column 'y'"),
    ],
)
def test_a_bad_partition_is_refused(client, tmp_path, second, message):
    pd.DataFrame({"row": [0, 1], "col": [0, 0], "y": [1, 0]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame(second).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(onebit.InputError, match=message):
        onebit.fit(tmp_path, client=client)


def test_the_command(run, client, folder):
    address = client.scheduler.address
    result = run("fit", folder, "--threshold", 4, "--scheduler", address, "-o", "m")
    assert "The workers read" in result.err
    assert_same(onebit.load("m"), onebit.fit(onebit.read(folder / "*.parquet", threshold=4)))
    senate = onebit.datasets.senate_path()
    assert run("evaluate", senate, "--scheduler", address).out == run("evaluate", senate).out


def test_a_scheduler_that_is_not_there(run, monkeypatch):
    monkeypatch.setattr("onebit.cli.steps.CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = run(
            "evaluate", "a.csv", "--scheduler", "tcp://{}:{}".format(*unused.getsockname())
        )
    assert (result.status, "Cannot reach" in result.err) == (2, True)


def test_a_worker_killed_in_the_middle_costs_only_time(start_cluster, folder):
    source = onebit.Partitioned(folder, threshold=4)
    with start_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        whole, seen = onebit.fit(source, client=client), []

        def kill_once(progress):
            seen.append(progress.iteration)
            if len(seen) == 3:
                os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

        survived = onebit.fit(source, client=client, progress=kill_once)
    assert seen.count(1) == 2
    assert survived.rows.posterior.tobytes() == whole.rows.posterior.tobytes()
    assert survived.cols.posterior.tobytes() == whole.cols.posterior.tobytes()


def test_repeats_in_only_one_shard_count_as_they_do_locally(client, planted):
    data = planted[0]
    corner = (data.rows < 40) & (data.cols < 30)
    repeated = data.joined(
        onebit.Observations(*(np.tile(each[corner], 9) for each in (data.rows, data.cols, data.y))),
        "keep",
    )
    assert_same(onebit.fit(repeated, client=client), onebit.fit(repeated))


def test_a_busy_worker_keeps_its_shard(client, planted, model):
    seen, others = [], []

    def occupy(progress):
        seen.append(progress.iteration)
        if progress.iteration in (2, 5):
            others.append(
                client.submit(time.sleep, 1.3, workers=[min(client.nthreads())], pure=False)
            )

    assert_same(onebit.fit(planted[0], client=client, progress=occupy), model)
    assert seen.count(1) == 1


def test_labels_in_folder_names_or_an_index_are_columns(client, ratings, tmp_path):
    few = ratings[ratings.item < 70].rename(columns={"when": "timestamp"})
    expected = onebit.fit(
        onebit.Observations.from_frame(few, "user", "item", "rating", threshold=4)
    )
    few.assign(user=few.user + np.resize(["", " "], len(few))).to_parquet(
        tmp_path, partition_cols=["item"], index=False
    )
    (tmp_path / "_temporary").mkdir()
    few.to_parquet(tmp_path / "_temporary/draft.parquet")
    assert_same(onebit.fit(onebit.read(tmp_path, threshold=4)), expected)
    for source in tmp_path, dd.from_pandas(few.set_index("user"), npartitions=2):
        assert_same(onebit.fit(onebit.Partitioned(source, threshold=4), client=client), expected)
