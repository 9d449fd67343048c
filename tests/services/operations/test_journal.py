import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from floodprone.api.datasets_pb2 import DatasetVersion
from floodprone.errors import InputError
from floodprone_services.gateway.journal import Journals
from floodprone_services.runtime.errors import NotReady
from floodprone_services.runtime.paging import count_down


def journals(store):
    return Journals(store, "dataset", DatasetVersion)


def count(_, record):
    record.number += 1
    return True


def test_racing_gateways_lose_no_change(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: journals(store).change("rain", count), range(100)))
    assert journals(store).last("rain") == (100, DatasetVersion(number=100))


def test_the_end_is_found_from_any_earlier_length(store):
    writer, sometimes = journals(store), journals(store)
    for length in range(1, 40):
        writer.change("rain", count)
        assert journals(store).length("rain") == length
        assert length % 7 or sometimes.length("rain") == length


def test_pages_cover_every_name_and_number_once(store):
    for name in ("a", "a-1", "a_1", "b"):
        journals(store).register(name)
    assert journals(store).page(2, "") == (["a", "a-1"], "a-1")
    assert journals(store).page(2, "a-1") == (["a_1", "b"], "")
    assert [count_down(5, 3, token) for token in ("", "2")] == [(range(5, 2, -1), "2"), (range(2, 0, -1), "")]


@pytest.mark.parametrize("name", ["", "Rain", "../jobs", "a/b", "a.json", "-a", "a\n", "a" * 64])
def test_a_name_can_never_be_a_path(store, name):
    with pytest.raises(InputError, match="cannot name a dataset"):
        journals(store).length(name)


def test_unknown_fields_are_passed_over_but_a_newer_format_is_not(store):
    for number, version in ((1, 1), (2, 99)):
        record = {"format": version, "number": number, "added_later": True}
        store.create(f"datasets/records/rain/{number:010d}.json", json.dumps(record).encode())
    assert journals(store).read("rain", 1).number == 1
    with pytest.raises(NotReady, match="newer floodprone"):
        journals(store).read("rain", 2)
