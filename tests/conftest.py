from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import onebit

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
