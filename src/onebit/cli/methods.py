"""The methods that the options name, each with the settings that it takes."""

import dataclasses
import re
from typing import Any

import onebit
from onebit.cli.options import METHODS, FeatureOptions, FitOptions
from onebit.errors import InputError
from onebit.links import LINKS
from onebit.methods.interface import Method

NOT_SETTINGS = (
    "method",
    "threads",
    "seed",
    "sigma",
    "device",
    "scheduler",
    *FeatureOptions.__dataclass_fields__,
)


def named_methods(options: FitOptions) -> dict[str, Method]:
    """A setting goes to each method that has it, and is an error if none does."""
    given = {
        name: value
        for name, value in dataclasses.asdict(options).items()
        if value is not None and name not in NOT_SETTINGS
    }
    if options.link or options.sigma is not None:
        sigma = 1.0 if options.sigma is None else options.sigma
        given["link"] = LINKS[options.link or "logistic"](sigma)

    methods, unused = {}, dict(given)
    for name in map(_standard_name, ",".join(options.method or METHODS[:1]).split(",")):
        kind: Any = getattr(onebit, name.title().replace("-", ""))
        takes = [field.name for field in dataclasses.fields(kind) if field.init]
        methods[name] = kind(**{setting: given[setting] for setting in takes if setting in given})
        unused = {setting: value for setting, value in unused.items() if setting not in takes}
    if unused:
        flag = next(iter(unused))
        flag = "sigma" if flag == "link" and not options.link else flag
        raise InputError(
            f"`{flag}` is no setting of {' or '.join(methods)}. Leave it out, or "
            "name another `method`."
        )
    return methods


def one_method(options: FitOptions) -> Method:
    first, *others = named_methods(options).values()
    if others:
        raise InputError("Name one `method`. Only `onebit evaluate` compares several.")
    return first


def _standard_name(typed: str) -> str:
    """The library's spelling, such as MaxNorm, is taken too."""
    by_letters = {name.replace("-", ""): name for name in METHODS}
    letters = re.sub(r"[-_ ]", "", typed.lower())
    if letters not in by_letters:
        raise InputError(f"`method` must be one of {', '.join(METHODS)}, not {typed!r}.")
    return by_letters[letters]
