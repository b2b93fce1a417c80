from contextlib import ExitStack

from tests.cluster.test_dask import Cluster


def test_workers_read_their_shards_from_the_bucket(cli, bucket, service, tmp_path, monkeypatch):
    cli("ingest", service, "--store", store := bucket / "store", "--keep", "plan")
    calls = ["tcw", "--cohorts"], ["daily", "--every", "week"]
    local = [cli.rows(*call, service) for call in calls]
    free = ["tcw", "--where", "plan = 'free'"]
    with ExitStack() as stack:
        remote = ["--scheduler", Cluster(tmp_path, stack).with_workers(1).address]
        assert cli.rows(*free, store, *remote) == cli.rows(*free, service)
        monkeypatch.setattr("appusage_cli.core.store.segment.Segment.copy", None)
        monkeypatch.setattr("appusage_cli.core.storage.s3.Bucket.open_parquet", None)
        assert [cli.rows(*call, store, *remote) for call in calls] == local
