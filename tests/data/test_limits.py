import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import onebit
from onebit import limits
from onebit.data.formats.delimited import MOST_COLUMNS
from onebit.data.formats.text import LONGEST_LINE


@pytest.fixture
def container(monkeypatch, tmp_path):
    """A container's cap that leaves 50 MB."""
    cap = tmp_path / "memory.max"
    cap.write_text(str(limits.psutil.Process().memory_info().rss + 50_000_000))
    monkeypatch.setattr(limits, "CGROUP", cap.parent)


def test_a_line_too_long(read, write):
    with read.refuses("longer than 4,194,304 characters"):
        read(write("row,col,y\n" + "a" * (LONGEST_LINE - 3) + ",b,1\n"))


def test_too_many_columns(read, write):
    with read.refuses("200,001 columns"):
        read(write(("1," * MOST_COLUMNS + "0\n") * 2))


def test_too_many_rows():
    with pytest.raises(onebit.InputError, match="1,000,000,000"):
        onebit.Observations([0], [0], [1], shape=(limits.MOST_LINES + 1, 1))


@pytest.mark.usefixtures("container")
def test_a_file_too_large_is_refused_from_its_beginning(read, write):
    # The bytes at the end are not UTF-8, so reaching them would give another error.
    with read.refuses("needs about .* of memory"):
        read(write(b"row,col,y\n" + b"a,b,1\n" * 5_000_000 + b"\xff"))


def test_parquet_is_refused_by_its_count_of_records(read, tmp_path, request):
    pd.DataFrame(1, range(5_000_000), ["row", "col", "y"], "int8").to_parquet(
        tmp_path / "a.parquet"
    )
    request.getfixturevalue("container")
    with read.refuses("needs about .* of memory"):
        read(tmp_path / "a.parquet")


def test_a_stray_cell_at_the_far_corner_of_a_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    with read.refuses("as far out as XFD1048576"):
        read(tmp_path / "a.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_command_under_ulimit(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.write(b"row,col,y\n" + b"a,b,1\n" * 500_000)
        file.truncate(2_000_000_000)  # which takes no room on the disk
    command = f"ulimit -v 4000000; exec '{sys.executable}' -m onebit fit a.csv -o m --threads 1"
    result = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert float(result.stderr.split("memory, and ")[1].split(" GB is free")[0]) < 4
