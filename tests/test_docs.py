import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Without those that set up the project or rerun the papers, which have their own checks."""
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if not re.match(r"make |onebit reproduce", block[1])]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").symlink_to(ROOT / "src")
    if page.parent.name == "tutorials":
        for file in (request.getfixturevalue("shared") / "data/raw").iterdir():
            (tmp_path / file.name).symlink_to(file)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-e", "-c", code], check=True)
