import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import onebit

SAVED = Path(__file__).parents[1] / "saved"


def test_a_model_comes_back_whole(model, every_cell, tmp_path):
    model.save(tmp_path / "m.onebit")
    loaded = onebit.load(tmp_path / "m.onebit")
    np.testing.assert_array_equal(loaded.interval(*every_cell), model.interval(*every_cell))
    assert (loaded.link, loaded.diagnostics) == (model.link, model.diagnostics)
    assert loaded.summary == model.summary
    assert [path.name for path in tmp_path.iterdir()] == ["m.onebit"]


@pytest.mark.parametrize("record", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_files_of_released_versions_give_their_recorded_answers(record):
    model, expected = (
        onebit.load(record.with_suffix(".onebit")),
        json.loads(record.read_text("utf-8")),
    )
    cells = expected["rows"], expected["cols"]
    np.testing.assert_allclose(model.predict(*cells, "prior"), expected["predict"], atol=1e-6)
    assert model.has_posterior == ("interval" in expected)
    if model.has_posterior:
        np.testing.assert_allclose(
            model.interval(*cells, unknown="prior"), expected["interval"], atol=1e-6
        )
    assert repr(model) == expected["repr"]


def test_a_failed_save_leaves_the_earlier_file(model, tmp_path, monkeypatch):
    path = tmp_path / "m.onebit"
    path.write_bytes(b"earlier")

    def full_disk(*_arguments, **_options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match=r"m\.onebit"):
        model.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_saving_keeps_a_link_and_private_permissions(model, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    model.save(link)
    assert link.is_symlink()
    assert (onebit.load(target).rank, target.stat().st_mode & 0o777) == (3, 0o600)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def header_with(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", header_with(version=99), "version 99.*Upgrade"),
        ("model.json", header_with(format="other"), "not a onebit model"),
        ("model.json", header_with(rows=[1, 2]), "does not match"),
        ("model.json", header_with(link={"name": "os.system", "sigma": 1}), "damaged"),
        ("model.json", header_with(slope_rank=7), "damaged"),
        ("model.json", lambda text: "[]", "damaged"),
        ("rows.npy", lambda data: npy(np.array([print], object)), "pickle"),
        ("rows.npy", lambda data: npy(np.ones((301, 2, 9), np.float32)), "do not match"),
        ("rows.npy", lambda data: npy(np.full((301, 2, 5), np.nan, np.float32)), "not finite"),
    ],
)
def test_a_newer_or_altered_file_is_refused(model, tmp_path, member, change, message):
    model.save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, change(good.read(name)) if name == member else good.read(name))
    with pytest.raises(onebit.InputError, match=message):
        onebit.load(tmp_path / "bad")


def test_a_cut_flipped_foreign_or_absent_file_is_refused(model, tmp_path, write):
    model.save(tmp_path / "good")
    whole = (tmp_path / "good").read_bytes()
    flipped = whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:]
    for content in whole[: len(whole) // 2], flipped, b"row,col,y\n", b"":
        with pytest.raises(onebit.InputError, match="not a onebit model, or is damaged"):
            onebit.load(write(content))
    with pytest.raises(onebit.InputError, match="No such file"):
        onebit.load(tmp_path / "absent")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_file_can_fold_in_and_be_saved_again(version, tmp_path):
    model = onebit.load(SAVED / f"version{version}-bayesian.onebit")
    cols = model.cols.labels.values[:10]
    for answer in 0, 1:
        model = model.fold_in(onebit.Observations([f"all {answer}"] * 10, cols, [answer] * 10))
    model.save(tmp_path / "again")
    noes, yeses = onebit.load(tmp_path / "again").predict([["all 0"], ["all 1"]], cols)
    assert noes.mean() + 0.2 < yeses.mean()
