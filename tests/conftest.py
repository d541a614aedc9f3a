import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import onebit
from onebit.cli import app

# Set this to 0 to test on a real GPU. Numba reads it when it is first imported.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data and certified answers, which are kept beside the repository and not in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no shared folder beside the repository")
    return folder


@pytest.fixture(scope="session")
def planted():
    """Answers from a rank-3 matrix with offsets, and that matrix."""
    return onebit.datasets.simulate((300, 200), rank=3, observed=0.4, offsets=0.7, seed=1)


@pytest.fixture(scope="session")
def model(planted):
    return onebit.fit(planted[0])


@pytest.fixture(scope="session")
def every_cell(planted):
    return tuple(np.indices(planted[0].shape))


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="answers.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return path

    return write_file


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr("logging.StreamHandler", logging.NullHandler)
    monkeypatch.setattr("warnings.showwarning", None)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["onebit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            app.main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run_command
