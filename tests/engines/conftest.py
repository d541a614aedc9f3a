import importlib.util
import os
import sys
from types import ModuleType

import numba
import numpy as np
import pytest
from distributed import Client, LocalCluster

from onebit.engines import choosing, cuda
from onebit.engines.card import Card

SIMULATED = os.environ["NUMBA_ENABLE_CUDASIM"] == "1"


@pytest.fixture(scope="session")
def start_cluster():
    def start(workers=2):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )

    return start


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster() as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


def on_card(value):
    if isinstance(value, list | tuple):
        return type(value)(map(on_card, value))
    return value.view(CardArray) if isinstance(value, np.ndarray) else value


def plain(value):
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if type(value) is np.ndarray and value.ndim:
        raise TypeError("an array of the host's was mixed with one on the card")
    return np.asarray(value) if isinstance(value, CardArray) else value


class CardArray(np.ndarray):
    """Refuses to be mixed with the host's arrays, as CuPy's do."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        options = {name: plain(value) for name, value in options.items()}
        return on_card(getattr(ufunc, method)(*plain(inputs), **options))

    def __array_function__(self, function, _types, arguments, options):
        return on_card(function(*plain(arguments), **options))

    def __setitem__(self, where, value):
        np.asarray(self)[plain(where)] = plain(value)


class CardArrays:
    def __getattr__(self, name):
        return lambda *given, **options: on_card(getattr(np, name)(*plain(given), **options))


class ImitationCard(Card):
    """Runs a kernel as one compiled thread of the CPU, which is quick enough for real data."""

    def __init__(self):
        self.simulated, self.arrays = True, CardArrays()

    def send(self, array):
        return on_card(np.array(array, order="C"))

    def fetch(self, array):
        return np.array(plain(array))

    def launch(self, kernel, jobs, *arguments):
        kernel(*plain(arguments))


@pytest.fixture(scope="session")
def kernels_on_the_cpu():
    stand_in, stand_in.local = ModuleType("cuda"), ModuleType("local")
    stand_in.jit = lambda function, device=False: numba.njit(
        function, boundscheck=True, error_model="numpy"
    )
    stand_in.grid, stand_in.gridsize = numba.njit(lambda _: 0), numba.njit(lambda _: 1)
    stand_in.local.array = numba.njit(lambda size, dtype: np.empty(size, dtype))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba, "cuda", stand_in)
        for name in "onebit.kernels.scalar", "onebit.kernels.gpu":
            spec = importlib.util.find_spec(name)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            patch.setitem(sys.modules, name, module)
    return module


@pytest.fixture(params=["cuda", "dask"])
def elsewhere(request, monkeypatch):
    """The arguments of `fit` for each engine but the CPU's. Without a GPU, one is imitated."""
    if request.param == "dask":
        return {"client": request.getfixturevalue("client")}
    if SIMULATED:
        monkeypatch.setattr(cuda, "gpu", request.getfixturevalue("kernels_on_the_cpu"))
        monkeypatch.setattr(choosing, "Card", ImitationCard)
    return {"device": "cuda"}
