"""Progress bars on standard error. They show only in a terminal, and leave nothing behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onebit.errors import InputError
from onebit.methods.interface import Progress, Reporter


@contextmanager
def bar(title: str, *, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """A bar that pulses until it is first told `(share done, remark)`."""
    from rich import console, progress

    screen = console.Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and (screen.is_terminal or screen.is_jupyter)),
    ) as display:
        task = display.add_task(title, total=None)
        yield lambda done, remark: display.update(
            task, total=1, completed=min(done, 0.99), description=f"{title} {remark}"
        )


@contextmanager
def fit_reporter(progress: bool | Reporter | None) -> Iterator[Reporter]:
    """What `fit`'s `progress` argument asks for."""
    if callable(progress):
        yield progress
    elif progress is True:
        with bar("Fitting") as show:

            def report(state: Progress) -> None:
                show(state.done, f"iteration {state.iteration}, rank {state.rank}")

            yield report
    elif not progress:
        yield lambda _state: None
    else:
        raise InputError(f"`progress` must be True, False or a function, not {progress!r}.")
