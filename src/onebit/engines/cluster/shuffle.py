"""Reading partitions on the workers, and sending each cell to its row's shard and its column's."""

import operator
from typing import Any, NamedTuple

import dask
import numpy as np

from onebit.data.cells import Duplicates
from onebit.data.encoded import Encoded
from onebit.data.labels import Labels, label_column
from onebit.data.observations import Observations
from onebit.data.partitioned import RECORDS_IN_A_PIECE, Census, Partitioned
from onebit.engines.cluster.homes import Homes
from onebit.engines.cluster.shard import Layout, Shard, deal
from onebit.engines.lines import LINE_COST

FAN_IN = 8  # of the tree that joins the partitions' labels


class Survey(NamedTuple):
    """Futures of the partitions' cells, and what they hold."""

    parts: list[Any]
    census: Census
    labels: tuple[Labels, Labels]
    positions: list[Any]  # of the census's labels among those
    duplicates: Duplicates


def survey(homes: Homes, data: Observations | Partitioned) -> Survey:
    client = homes.client
    if isinstance(data, Observations):
        cells = data.cells._replace(time=None)
        firsts = range(0, len(data), RECORDS_IN_A_PIECE)
        parts = [
            homes.scatter(cells.take(np.s_[first : first + RECORDS_IN_A_PIECE])) for first in firsts
        ]
        census = Census.of(cells, {})
        positions = list(map(Labels.find, cells.labels, census.labels))
        return Survey(parts, census, cells.labels, positions, "keep")

    if data.frame is None:
        read = [client.submit(data.reader, piece, pure=False) for piece in data.pieces]
    else:
        partitions = data.frame[data.reader.columns].to_delayed()
        read = client.compute([dask.delayed(data.reader)(each) for each in partitions])
    parts, censuses = (client.map(operator.itemgetter(at), read, pure=False) for at in (0, 1))
    del read
    while len(censuses) > 1:
        groups = [censuses[at : at + FAN_IN] for at in range(0, len(censuses), FAN_IN)]
        censuses = client.map(Census.joined, groups, pure=False)
    census = censuses[0].result()
    data.reader.coding.require_one_no(
        (name, np.array(values, object)) for values, name in census.values.items()
    )
    # As `read` and `from_frame` would: text that spells an integer is one only in a file.
    (rows, at_row), (cols, at_col) = (
        label_column([Encoded(each, np.arange(len(each)))], parse=data.frame is None)
        for each in census.labels
    )
    return Survey(parts, census, (rows, cols), [at_row, at_col], data.duplicates)


def shuffle(homes: Homes, found: Survey, dtype: type[np.floating]) -> tuple[list[Any], list[Any]]:
    """A future of a shard at each home, with about equal work, and each side's cuts."""
    client, count, cuts = homes.client, len(homes.addresses), []
    for counts, positions, labels in zip(
        found.census.counts, found.positions, found.labels, strict=True
    ):
        cost = np.append(0, np.cumsum(np.bincount(positions, counts, len(labels)) + LINE_COST))
        cuts.append(np.searchsorted(cost, np.linspace(0, cost[-1], count + 1)))
    layout = homes.scatter(Layout(found.labels, found.census.labels, found.positions, cuts))
    dealt = client.map(deal, found.parts, [layout] * len(found.parts), pure=False)
    hands = (client.map(operator.itemgetter(at), dealt, pure=False) for at in range(count))
    arguments = [(own, layout, at, found.duplicates, dtype) for at, own in enumerate(hands)]
    return homes.settle(Shard.of, arguments), cuts
