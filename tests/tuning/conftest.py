import pytest

from tests.tuning.problems import offer_sleeper, withdraw_sleeper


@pytest.fixture
def sleeper():
    offer_sleeper()
    yield "sleeper"
    withdraw_sleeper()
