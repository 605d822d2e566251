from random import Random

from tests import records
from tests.damaged_records import check_record, damaged_record
from wdsl import InputError


def test_a_damaged_record_is_refused_or_can_be_shown_and_compared(tmp_path):
    sound = records.record(
        records.result(), records.over_groups([1e9, None]), records.untimed("failed", "why")
    )
    random, path, refused = Random(1), tmp_path / "record.json", 0
    for _ in range(60):
        path.write_bytes(damaged_record(random, sound))
        try:
            check_record(path, sound)
        except InputError:
            refused += 1
    assert 0 < refused < 60
