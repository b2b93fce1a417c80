import random
import shutil

import pyarrow.parquet as pq
import pytest

from appusage_cli.core.store.store import Store
from appusage_cli.core.util.errors import DataError
from tests.released import V1
from tests.store import contents, day_of, events, file_of, scanned


@pytest.fixture
def filled(add, store):
    add(day_of(1))
    add(day_of(2))
    return store


def flip(path, bit):
    with path.open("r+b") as file:
        file.seek(bit // 8)
        byte = file.read(1)[0]
        file.seek(bit // 8)
        file.write(bytes([byte ^ 1 << bit % 8]))


def check(path):
    Store.read(path.parent).segments[0].verify()


@pytest.mark.parametrize("version", ["today", "1"])
@pytest.mark.parametrize("name", ["ingest-0000001*", "_meta.json"])
def test_no_byte_can_change_unnoticed(filled, tmp_path, name, version):
    if version == "1":
        filled = shutil.copytree(V1 / "store", tmp_path / "v1")
    [path], chance = filled.glob(name), random.Random(0)
    size = path.stat().st_size
    # Every bit of the end, which says where the checksums are, and one of each other byte.
    bits = [8 * byte + chance.randrange(8) for byte in range(size)]
    for bit in [*bits, *range(8 * (size - 8), 8 * size)]:
        flip(path, bit)
        with pytest.raises(DataError, match=path.name):
            check(path)
        flip(path, bit)
    check(path)


DAMAGES = {
    "a page": lambda path: flip(path, 8 * 40),
    "the footer": lambda path: flip(path, 8 * (path.stat().st_size - 900)),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "emptied": lambda path: path.write_bytes(b""),
    "lost": lambda path: path.unlink(),
    "replaced": lambda path: shutil.copy(file_of(path.parent, 1), path),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_every_reader_names_the_damaged_file(cli, write_log, filled, damage):
    DAMAGES[damage](last := file_of(filled, 2))
    before = contents(filled)
    for read in events, scanned:
        with pytest.raises(DataError, match=last.name):
            read(filled)
    assert last.name in cli.error("ingest", write_log(day_of(2)), "--store", filled)
    assert contents(filled) == before


def test_damage_is_not_sealed_in_by_a_rewrite(cli, filled):
    DAMAGES["a page"](last := file_of(filled, 2))
    assert last.name in cli.error("ingest", "--store", filled, "--forget", "ana")
    assert last.name in cli.error("tcw", filled)


@pytest.mark.parametrize("name", ["_meta.json", "ingest-0000001*"])
def test_a_lost_file_is_named(cli, write_log, filled, name):
    [path] = filled.glob(name)
    path.unlink()
    assert f"{path.name} is missing" in cli.error("tcw", filled)
    assert f"{path.name} is missing" in cli.error("ingest", write_log(day_of(3)), "--store", filled)


def test_a_file_put_in_by_hand_is_not_passed_over(cli, filled):
    shutil.copy(file_of(filled, 1), filled / "more.parquet")
    assert "more.parquet" in cli.error("tcw", filled)


def test_other_readers_can_verify_the_pages(filled):
    chunk = pq.read_metadata(file_of(filled, 1)).row_group(0).column(0)
    flip(file_of(filled, 1), 8 * (chunk.data_page_offset - 1))
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(filled, page_checksum_verification=True)
