import shutil

import pytest

from tests.project import PAGES, ROOT, short
from tests.project.examples import failures


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=short)
def test_examples_print_what_the_page_shows(page):
    if found := list(failures(page)):
        pytest.fail("\n".join(found), pytrace=False)


def check(folder, language, body):
    (folder / "page.md").write_text(f"# Title\n\n```{language}\n{body}\n```\n")
    return "".join(failures(folder / "page.md"))


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("console", "$ seq 4\n1\n...\n4\n\n$ seq 2\n1\n2\n...\n$ echo a b c\na ... c"),
        ("console", "$ cd sample_data\n$ head -1 \\\n    phones.csv\nuser,app,time"),
        ("console", "$ cat > a.txt <<'EOF'\n$ 1\nEOF\n$ wc -l < a.txt\n...1"),
        ("console", "$ echo Error: no >&2; false\nError: no\n$ echo $?\n1"),
        ("console", "$ appusage --version\nappusage, version ..."),
        ("python", ">>> 1 + 1\n2"),
        ("sh", "false"),
    ],
)
def test_a_true_example_passes(tmp_path, language, body):
    assert check(tmp_path, language, body) == ""


@pytest.mark.parametrize(
    ("language", "body", "complaint"),
    [
        ("console", "$ true\n$ seq 2\n1\n3", "page.md:5: $ seq 2"),
        ("console", "$ seq 2\n1\n3", "-3\n+2\n"),
        ("console", "$ seq 12\n...\n2", "+12"),
        ("console", "$ echo unshown", "+unshown"),
        ("console", "$ false | cat\n...", "status 1"),
        ("console", "appusage --help", "must start with"),
        ("python", ">>> 1 + 1\n3", "line 4"),
    ],
)
def test_a_false_example_is_named(tmp_path, language, body, complaint):
    assert complaint in check(tmp_path, language, body)


def test_python_that_raises_fails_the_page(tmp_path):
    with pytest.raises(ZeroDivisionError):
        check(tmp_path, "python", "1 / 0")
