"""The model file: a zip of a JSON header and two NumPy arrays. See docs/model-file.md."""

import dataclasses
import json
import os
import zipfile
import zlib
from typing import Any, TypeAlias

import numpy as np

from onebit.data.labels import Labels
from onebit.errors import InputError
from onebit.files import replacing
from onebit.links import LINKS, Link
from onebit.model.diagnostics import Diagnostics
from onebit.model.side import Side
from onebit.model.summary import Summary

Parts: TypeAlias = tuple[Side, Side, Link, Diagnostics, Summary]  # the fields of a `Model`

FORMAT, VERSION = "onebit model", 2
HEADER, SIDES = "model.json", ("rows", "cols")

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
    sides = dict(zip(SIDES, (rows, cols), strict=True))
    header = {
        "format": FORMAT,
        "version": VERSION,
        "link": {"name": type(link).__name__.lower(), "sigma": float(link.sigma)},
        **dataclasses.asdict(summary),
        "diagnostics": dataclasses.asdict(diagnostics),
        **{name: side.labels.values.tolist() for name, side in sides.items()},
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for name, side in sides.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, side.posterior, allow_pickle=False)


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
    def side(name: str) -> Side:
        with archive.open(f"{name}.npy") as member:
            posterior = np.lib.format.read_array(member, allow_pickle=False)
        return Side(Labels.in_order(header[name]), posterior)

    rows, cols = map(side, SIDES)
    if header["format"] != FORMAT or rows.posterior.shape[2] != cols.posterior.shape[2]:
        raise ValueError("its parts do not match")
    ended = header["diagnostics"]
    link = LINKS[header["link"]["name"]](header["link"]["sigma"])
    if header["version"] == 1:
        header |= {"widening": 1.08**2, "size_doubt": 0.0, "slope_rank": 0}
    summary = Summary(**{field.name: header[field.name] for field in dataclasses.fields(Summary)})
    diagnostics = Diagnostics(**ended | {"history": tuple(ended["history"])})
    return rows, cols, link, diagnostics, summary
