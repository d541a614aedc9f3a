import sys
from types import SimpleNamespace

import pytest

import onebit
from onebit.cli import app


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("warnings.showwarning", None)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["onebit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            app.main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run_command


@pytest.fixture
def answers(tmp_path):
    data, _ = onebit.datasets.simulate((40, 30), 1, 0.6)
    frame = data.to_frame().assign(row=lambda frame: "r" + frame.row.astype(str))
    frame.to_csv(tmp_path / "long.csv", index=False)
    frame.pivot(index="row", columns="col", values="y").to_csv(tmp_path / "wide.csv")
    return frame
