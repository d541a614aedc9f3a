"""onebit among other programs: forks, threads, signals, and folders that cannot be written."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import pytest
import threadpoolctl

import onebit
from onebit import limits
from onebit.engines import half

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_a_read_only_install_and_home_work_and_the_command_says_that_it_compiles(tmp_path):
    """A file stands where each cache folder would go, which stops even the superuser."""
    package = tmp_path / "onebit"
    shutil.copytree(
        Path(onebit.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home),
        "PYTHONPATH": str(tmp_path),
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    before = set(tmp_path.rglob("*"))
    command = [sys.executable, "-m", "onebit", "evaluate", package / "datasets/senate109.csv"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert result.stderr.count("Compiling") == 1
    assert "bayesian" in result.stdout
    assert set(tmp_path.rglob("*")) == before


@posix
def test_fit_fork_and_fit_again():
    child = python("""
        import multiprocessing, onebit
        data = onebit.datasets.simulate((2000, 300), observed=0.3)[0]
        def fit(_=None):
            return onebit.fit(data, threads=2).rows.posterior.tobytes()
        first = fit()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(fit, range(2)) == [first, fit()])
    """)
    assert child.communicate(timeout=120)[0] == "True\n"


def test_one_thread_is_one_thread_and_the_callers_limits_come_back(monkeypatch):
    data = onebit.datasets.simulate((2000, 300), observed=0.3)[0]
    update, threads, blas = half.sweep.update_lines, set(), set()

    def watched(*arguments):
        threads.add(threading.get_ident())
        update(*arguments)

    def blas_threads():
        return {
            each["num_threads"]
            for each in threadpoolctl.threadpool_info()
            if each["user_api"] == "blas"
        }

    monkeypatch.setattr(half.sweep, "update_lines", watched)
    with threadpoolctl.threadpool_limits(2, "blas"):
        outside = blas_threads()
        onebit.fit(data, threads=1, progress=lambda _: blas.update(blas_threads()))
        assert blas_threads() == outside
    assert (threads, blas - {1}) == ({threading.get_ident()}, set())


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_sets_the_threads(monkeypatch, tmp_path, files, cores):
    from onebit import workers

    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    monkeypatch.setattr(workers.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(workers, "default_threads", workers.default_threads.__wrapped__)
    with workers.start_workers(None) as started:
        assert started.count == cores


@posix
@pytest.mark.parametrize(
    "method", ["Bayesian(tol=1e-12, max_sweeps=10**6)", "NuclearPenalized(1e-6, tol=1e-12)"]
)
def test_ctrl_c_stops_a_long_fit(method):
    child = python(f"""
        import signal, onebit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        data = onebit.datasets.simulate((20_000, 2000), observed=0.05)[0]
        try:
            onebit.fit(data, onebit.{method}, progress=lambda _: print("running", flush=True))
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert child.stdout.readline() == "running\n"
    time.sleep(0.01)  # into the next iteration
    child.send_signal(signal.SIGINT)
    # Counted in iterations, which a busy machine cannot stretch.
    assert child.communicate(timeout=60)[0].split() in (["stopped"], ["running", "stopped"])


@posix
def test_a_save_that_is_killed_leaves_the_earlier_file(model, tmp_path):
    model.save(tmp_path / "m")
    earlier = (tmp_path / "m").read_bytes()
    child = python(
        """
        import os, signal, numpy, onebit
        model, save = onebit.load("m"), numpy.save
        numpy.save = lambda *given, **options: (save(*given, **options), os.kill(os.getpid(), 9))
        model.save("m")
        """,
        cwd=tmp_path,
    )
    child.communicate(timeout=60)
    assert (child.returncode, (tmp_path / "m").read_bytes()) == (-signal.SIGKILL, earlier)


def test_a_fit_past_the_memory_is_refused_with_its_estimate(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10**8)
    data = onebit.Observations([0, 1], [0, 1], [1, 0], shape=(10**6, 10**6))
    with pytest.raises(onebit.InputError, match=r"about 1\.4 GB of memory, and 100\.0 MB is free"):
        onebit.fit(data)
