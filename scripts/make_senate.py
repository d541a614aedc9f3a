"""Make the bundled Senate table from the `s109` data of the R package pscl.

apt-get download r-cran-pscl && dpkg -x r-cran-pscl*.deb pscl
pip install rdata
python scripts/make_senate.py pscl/usr/lib/R/*/pscl/data src/onebit/datasets/senate109.csv
"""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import rdata


def lazy_loaded(folder: Path, name: str) -> dict:
    """One object of an installed R package: an index gives its place in a file of zlib blocks."""
    start, length = map(int, rdata.read_rds(folder / "Rdata.rdx")["variables"][name])
    block = (folder / "Rdata.rdb").read_bytes()[start + 4 : start + length]
    return rdata.conversion.convert(
        rdata.parser.parse_data(zlib.decompress(block), extension=".rds")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="pscl's installed data folder")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    warnings.filterwarnings("ignore", "Missing constructor")
    senate = lazy_loaded(arguments.folder, "s109")
    votes, codes = senate["votes"], senate["codes"]
    answers = np.select(
        [np.isin(votes, codes["yea"]), np.isin(votes, codes["nay"])], ["1", "0"], ""
    )
    names, roll_calls = (votes[dimension].to_numpy() for dimension in votes.dims)
    pd.DataFrame(answers, pd.Index(names, name="senator"), roll_calls).to_csv(arguments.output)


if __name__ == "__main__":
    main()
