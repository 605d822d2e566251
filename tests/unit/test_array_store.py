import errno
import os

import numpy as np

from wdsl.verify.store import FEWEST_VALUES, Store


class Maker:
    calls = 0

    def __call__(self):
        self.calls += 1
        return {"values": np.arange(1000.0)}


def fetch(store, key, maker, values=FEWEST_VALUES):
    array = store.arrays(key, values, maker)["values"]
    assert array.tolist() == list(range(1000))
    assert not array.flags.writeable


def test_an_entry_is_made_once(tmp_path):
    maker = Maker()
    for key in ("one", "one", "two", "one"):
        fetch(Store(tmp_path), key, maker)
    assert maker.calls == 2


def test_small_and_oversized_arrays_are_not_kept(tmp_path):
    fetch(Store(tmp_path), "small", Maker(), values=10)
    fetch(Store(tmp_path, most_bytes=9000), "oversized", Maker())
    assert not list(tmp_path.iterdir())


def test_the_least_recently_used_entries_make_room(tmp_path):
    store, maker = Store(tmp_path, most_bytes=20_000), Maker()
    for key in ("kept", "evicted", "kept", "new", "kept"):
        fetch(store, key, maker)
        for entry in tmp_path.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert (maker.calls, len(list(tmp_path.iterdir()))) == (3, 2)


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    def save(path, *_, **__):
        path.write_bytes(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", save)
    fetch(Store(tmp_path), "key", Maker())
    assert not list(tmp_path.iterdir())


def test_a_damaged_entry_is_made_again(tmp_path):
    maker = Maker()
    fetch(Store(tmp_path), "key", maker)
    os.truncate(next(tmp_path.glob("*/values.npy")), 200)
    fetch(Store(tmp_path), "key", maker)
    assert maker.calls == 2
