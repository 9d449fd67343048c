import pytest

from floodprone.errors import InputError, MachineError
from floodprone.recipe.models import ModelSettings
from floodprone.tasks.runner import compute
from floodprone.training import fitted
from floodprone.validation.tasks import TrainingData, _fit
from tests.tuning.problems import inner_splits, simulated

SAMPLES = simulated()


def fit(store):
    split = inner_splits(SAMPLES)[0]
    return compute(
        _fit(ModelSettings(model="logistic"), TrainingData(SAMPLES, SAMPLES, 0), split, None), store
    )


def fail_with(monkeypatch, error):
    def fit_model(*arguments):
        raise error

    monkeypatch.setattr(fitted, "fit_model", fit_model)


@pytest.mark.parametrize("error", [MachineError("no GPU"), ValueError("a bug"), ZeroDivisionError()])
def test_a_bug_or_a_fault_of_the_machine_is_not_remembered(store, monkeypatch, error):
    with monkeypatch.context() as patch:
        fail_with(patch, error)
        with pytest.raises(type(error)):
            fit(store)

    assert fit(store).auc > 0.6


@pytest.mark.parametrize("error", [InputError("too few"), FloatingPointError("diverged")])
def test_a_fit_that_would_fail_anywhere_is_a_result(store, monkeypatch, error):
    fail_with(monkeypatch, error)

    assert fit(store).error == str(error)
