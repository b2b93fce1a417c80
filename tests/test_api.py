import json
from datetime import datetime

import pytest

from appusage_cli import core
from appusage_cli.core import api
from tests.logs import PHONES, phone_rows

SERVICE = PHONES.with_name("service.csv")


def as_json(table):
    return json.loads(json.dumps(table.to_pylist(), default=str))


def test_each_function_returns_what_its_command_prints(cli, write_log, tmp_path):
    log, store, out = write_log(phone_rows(days=3)), tmp_path / "store", tmp_path / "p.parquet"
    assert as_json(core.ingest(log, store)) == cli.rows(
        "ingest", log, "--store", tmp_path / "other"
    )
    assert as_json(core.mine(store, out)) == cli.rows("mine", log, "--out", tmp_path / "q.parquet")
    listed = core.predict(out, users="ana", at=datetime(2025, 3, 6, 8), after="Mail", k=3)
    asked = "--user", "ana", "--at", "2025-03-06 08:00", "--after", "Mail", "-k", 3
    assert as_json(listed) == cli.rows("predict", out, *asked)
    figures = core.evaluate([store], methods="aup-ap", k=5, rounds=core.Rounds(order="GTP"))
    assert as_json(figures) == cli.rows(
        "evaluate", log, "--method", "aup-ap", "-k", 5, "--order", "GTP"
    )
    ratios = core.tcw(str(SERVICE), rule=core.Rule(threshold=3))
    assert as_json(ratios) == cli.rows("tcw", SERVICE, "--threshold", 3)
    assert ratios.to_pandas().r_tcw.between(0, 1).all()


def test_errors_are_typed():
    with pytest.raises(core.SettingError, match="did you mean 'blend'"):
        core.evaluate(PHONES, methods="bland")
    with pytest.raises(core.DataError, match=r"missing\.csv"):
        core.tcw("missing.csv")


def test_the_package_offers_all_of_the_api():
    assert sorted(dir(core)) == sorted(api.__all__)
