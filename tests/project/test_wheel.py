from zipfile import ZipFile

import pytest

from tests.project import PACKAGE, ROOT, short


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path, monkeypatch):
    backend = pytest.importorskip("hatchling.build")
    monkeypatch.chdir(ROOT)
    with ZipFile(tmp_path / backend.build_wheel(str(tmp_path))) as wheel:
        names = set(wheel.namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    visible = PACKAGE.rglob("[!.]*")
    assert names - metadata == {short(p) for p in visible if p.is_file() and p.suffix != ".pyc"}
    assert {"entry_points.txt", "LICENSE"} <= {name.rpartition("/")[2] for name in metadata}
