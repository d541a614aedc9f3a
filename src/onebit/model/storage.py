"""The model file: a zip of a JSON header and NumPy arrays. See docs/model-file.md."""

import dataclasses
import json
import os
import zipfile
import zlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.features import Feature
from onebit.data.labels import Labels
from onebit.errors import InputError
from onebit.files import replacing
from onebit.links import LINKS, Link
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import FeatureEffects, Lines, merged
from onebit.model.side import Fitted, Side
from onebit.model.summary import Summary

Parts: TypeAlias = tuple[Side, Side, Link, Diagnostics, Summary]  # the fields of a `Model`

FORMAT, VERSION = "onebit model", 3
HEADER, SIDES = "model.json", ("rows", "cols")
# What each version's header lacks.
MIGRATIONS: dict[int, dict[str, Any]] = {
    1: {"widening": 1.08**2, "size_doubt": 0.0, "slope_rank": 0},
    2: {"ridge": None, "radius": None, "dispersion": 1.0, "random_pattern": False}
    | {"method": "", "chosen_on": 0, "unchanged": 1.0},
}

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(KeyError, TypeError, ValueError, OverflowError, MemoryError),
)


def write(
    path: str | os.PathLike[str],
    rows: Side,
    cols: Side,
    link: Link,
    diagnostics: Diagnostics,
    summary: Summary,
) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "link": {"name": type(link).__name__.lower(), "sigma": float(link.sigma)},
        **dataclasses.asdict(summary),
        "diagnostics": dataclasses.asdict(diagnostics),
    }
    arrays: dict[str, NDArray[Any]] = {}
    for name, side in zip(SIDES, (rows, cols), strict=True):
        layers = {name: side.fitted.lines}
        if side.added:
            layers[f"{name}_added"] = merged(side.added)
        if side.priors:
            layers[f"{name}_priors"] = side.priors.whole
        for key, lines in layers.items():
            header[key] = lines.labels.values.tolist()
            arrays |= {key: lines.posterior, f"{key}_answered": lines.answered}
        if effects := side.fitted.effects:
            header[f"{name}_features"] = list(map(dataclasses.asdict, effects.features))
            arrays[f"{name}_features"] = effects.table
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str]) -> Parts:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(HEADER))
            if header["version"] <= VERSION:
                return _parts(archive, header)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not a onebit model, or is damaged: {error}.") from error
    raise InputError(
        f"{path} has format version {header['version']}, and this onebit reads up to {VERSION}. "
        "Upgrade onebit."
    )


def _parts(archive: zipfile.ZipFile, header: dict[str, Any]) -> Parts:
    for version in range(header["version"], VERSION):
        header |= MIGRATIONS[version]
    kinds = set()  # of the tables: a width and a precision

    def array(name: str) -> NDArray[Any]:
        with archive.open(f"{name}.npy") as member:
            return np.ascontiguousarray(np.lib.format.read_array(member, allow_pickle=False))

    def table(name: str) -> NDArray[Any]:
        values = array(name)
        kinds.add((values.shape[-1], values.dtype))
        return values

    def lines(name: str) -> Lines:
        posterior = table(name)
        answered = array(f"{name}_answered") if header["version"] > 2 else _informed(posterior)
        return Lines(Labels.in_order(header[name]), posterior, answered).checked()

    def effects(name: str) -> FeatureEffects | None:
        if name not in header:
            return None
        return FeatureEffects([Feature(**fields) for fields in header[name]], table(name))

    def side(axis: int, name: str) -> Side:
        added = (lines(f"{name}_added"),) if f"{name}_added" in header else ()
        priors = Side(Fitted(axis, lines(f"{name}_priors"))) if f"{name}_priors" in header else None
        return Side(Fitted(axis, lines(name), effects(f"{name}_features")), added, priors)

    rows, cols = (side(axis, name) for axis, name in enumerate(SIDES))
    if header["format"] != FORMAT or len(kinds) > 1:
        raise ValueError("its parts do not match")
    ended = header["diagnostics"]
    link = LINKS[header["link"]["name"]](header["link"]["sigma"])
    summary = Summary(**{field.name: header[field.name] for field in dataclasses.fields(Summary)})
    diagnostics = Diagnostics(**ended | {"history": tuple(ended["history"])})
    return rows, cols, link, diagnostics, summary


def _informed(posterior: NDArray[Any]) -> NDArray[np.bool_]:
    """For versions that did not mark them: the lines that differ from the prior, or else all."""
    differs = (posterior[:-1] != posterior[-1]).any(axis=(1, 2))
    return np.asarray(differs | ~differs.any())
