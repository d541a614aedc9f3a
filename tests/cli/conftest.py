import pytest

import onebit


@pytest.fixture
def answers(tmp_path):
    data, _ = onebit.datasets.simulate((40, 30), 1, 0.6)
    frame = data.to_frame().assign(row=lambda frame: "r" + frame.row.astype(str))
    frame.to_csv(tmp_path / "long.csv", index=False)
    frame.pivot(index="row", columns="col", values="y").to_csv(tmp_path / "wide.csv")
    return frame
