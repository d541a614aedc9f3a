"""The roll calls of the 109th US Senate. NOTICE.md in this folder credits the source."""

from pathlib import Path

from onebit.data.observations import Observations
from onebit.data.reading import read


def senate_path() -> Path:
    """The wide CSV file behind `senate`, for trying the commands."""
    return Path(__file__).with_name("senate109.csv")


def senate() -> Observations:
    """The 109th US Senate (2005 to 2006): 102 voters by 645 roll calls. A yea is a yes.

    A row label gives the name, party and state, as in "OBAMA (D IL)". The President's announced
    positions count as votes. A column label is the year (1 or 2) and the roll call, as "1-17".
    """
    return read(senate_path())
