import numpy as np
import pandas as pd
import pytest

import onebit
from onebit import Observations


def test_whole_rows_are_held_out(planted):
    train, test = planted[0].split(0.2, by="row")
    assert not set(train.rows) & set(test.rows)
    assert train.shape == test.shape == (300, 200)
    assert len(test) / len(planted[0]) == pytest.approx(0.2, abs=0.01)


def test_the_latest_are_held_out_with_their_ties_and_repeats():
    data = Observations([0, 1, 2, 3, 4, 0], [0] * 6, [1] * 6, time=[1, 2, 3, 9, 8, 9])
    train, test = data.split(0.2, by="time")
    assert (train.time.tolist(), test.time.tolist()) == ([2, 3, 8], [1, 9, 9])
    with pytest.raises(onebit.InputError, match="no times"):
        Observations([0, 1], [0, 0], [1, 0]).split(by="time")


@pytest.mark.parametrize(
    "times",
    [
        ["900", "1000", "95"],
        ["2024-03-01", "2024-03-01 00:00:01", "2023-12-31"],
        ["2024-03-01T12:00+05:00", "2024-03-01T08:00Z", "1960-01-01T00:00Z"],
    ],
)
def test_times_in_files_order_the_repeats(write, times):
    lines = [f"{time},a,q,{y}\n" for time, y in zip(times, "010", strict=True)]
    files = [write("when,who,what,y\n" + line, f"{at}.csv") for at, line in enumerate(lines)]
    data = onebit.read(files, "who", "what", "y", time="when", duplicates="last")
    assert data.y.tolist() == [1]


def test_dates_in_a_frame():
    frame = pd.DataFrame({"row": [0, 1], "col": 0, "y": 1, "day": pd.to_datetime([2, 1], unit="D")})
    assert Observations.from_frame(frame, time="day").to_frame().time.tolist() == [172800, 86400]


@pytest.mark.parametrize("time", ["03/04/2024", "", "soon"])
def test_a_doubtful_time_is_refused(write, time):
    with pytest.raises(onebit.InputError, match=r"time in row 'b'.*line 3.*year first"):
        onebit.read(write(f"row,col,y,t\na,q,1,2024-01-01\nb,q,0,{time}\n"), time="t")


def test_joined_answers_share_their_labels():
    first, second = (
        Observations([5, 7], ["a", "b"], [1, 0]),
        Observations(["7", "9"], ["c", "a"], [1, 1], [2, 3]),
    )
    expected = {"row": [5, 7, 7, 9], "col": list("abca"), "y": [1, 0, 1, 1], "weight": [1, 1, 2, 3]}
    assert first.joined(second).to_frame().to_dict("list") == expected
    with pytest.raises(onebit.InputError, match="repeat a cell"):
        first.joined(first)
    np.testing.assert_array_equal(first.joined(Observations([5], ["a"], [0]), "last").y, [0, 0])
