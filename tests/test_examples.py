"""The scripts in examples/, and the code in the README and the manual.

The recipes and the Dask example run in tests/integrations.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "recipes.md" and (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.py")) if path.stem != "dask_cluster"]


def accuracy_of(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr, done.stderr
    return float(done.stdout.rpartition("Accuracy:")[2])


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_each_example_ends_with_a_good_model(script, tmp_path):
    assert accuracy_of(script, tmp_path) > 0.9


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_each_page_runs(page, python):
    assert python(PAGES[page] + "\nprint('done')").endswith("done\n")
