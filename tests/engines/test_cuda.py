"""The kernels under Numba's simulator, or on the card if there is one."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import onebit
from onebit.engines import cuda
from onebit.engines.card import Card


@pytest.mark.parametrize(
    "method",
    [onebit.Bayesian(1, tol=0.02), onebit.NuclearPenalized(0.02, link=onebit.Probit())],
    ids=["default", "nuclear"],
)
def test_a_tiny_table(method, monkeypatch):
    monkeypatch.setattr(cuda, "SEGMENT", 4)  # so that a line has several
    data, _ = onebit.datasets.simulate((14, 12), rank=1, observed=0.8, scale=4)
    here, there = (onebit.fit(data, method, device=device) for device in ("cpu", "cuda"))
    assert there.rank == here.rank > 0
    np.testing.assert_allclose(there.complete(), here.complete(), atol=1e-4)


def test_without_a_card_the_command_says_so_before_it_reads(tmp_path):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "onebit", "evaluate", "absent.csv", "--device", "cuda"]
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "GPU" in result.stderr, "absent" in result.stderr) == (
        2,
        True,
        False,
    )


def test_too_little_memory_is_refused_with_the_estimate(planted):
    card = Card()
    card.simulated = False
    card.arrays = SimpleNamespace(
        cuda=SimpleNamespace(Device=lambda: SimpleNamespace(mem_info=(10**6, 10**10))),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    )
    with pytest.raises(onebit.InputError, match=r"about 3\.4 MB on the GPU, and 1\.0 MB is free"):
        cuda.CudaEngine(planted[0], card, np.float32)
