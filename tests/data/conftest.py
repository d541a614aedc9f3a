import pytest

import onebit
from onebit.cli.app import as_flags


class Library:
    def __call__(self, *arguments, **options):
        return onebit.read(*arguments, **options)

    def refuses(self, message):
        return pytest.raises(onebit.InputError, match=message)


class Command:
    """Runs `onebit fit`, and gives the observations that reached the fit."""

    def __init__(self, run, monkeypatch):
        self._run, self._fitted, fit = run, [], onebit.fit

        def watched_fit(data, *arguments, **options):
            self._fitted.append(data)
            return fit(data, *arguments, **options)

        monkeypatch.setattr(onebit, "fit", watched_fit)

    def __call__(self, paths, **options):
        flags = []
        for name, value in options.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            flags += (
                [f"--{'' if value else 'no-'}header"] if name == "header" else [f"--{name}", text]
            )
        paths = paths if isinstance(paths, list) else [paths]
        result = self._run("fit", *paths, "-o", "m.onebit", *flags)
        assert result.status in (0, 2)
        if result.status:
            raise onebit.InputError(result.err)
        return self._fitted.pop()

    def refuses(self, message):
        return pytest.raises(onebit.InputError, match=as_flags(message))


@pytest.fixture(params=["library", "command"])
def read(request, run, monkeypatch):
    """`onebit.read`, and the same through the command."""
    return Library() if request.param == "library" else Command(run, monkeypatch)
