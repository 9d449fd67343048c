import numpy as np
import pytest

from floodprone.api.points_pb2 import PointValues
from floodprone.client.points import point_columns, point_queries, to_columns
from floodprone.errors import InputError


@pytest.mark.parametrize(("count", "explain", "calls"), [(0, False, 1), (120_000, False, 3), (2500, True, 3)])
def test_points_go_in_batches_and_come_back_in_order(count, explain, calls):
    x = np.arange(count)

    queries = list(point_queries(x, -x, explain=explain))
    found = point_columns(
        *(PointValues(susceptibility=q.x, factors=to_columns({"y": np.array(q.y)})) for q in queries)
    )

    assert len(queries) == calls
    np.testing.assert_array_equal([found.susceptibility, found.factors["y"]], [x, -x])


def test_unequal_columns_are_refused():
    with pytest.raises(InputError, match="2 values of x and 1 of y"):
        list(point_queries([1, 2], [1]))
