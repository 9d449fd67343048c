"""The tuners, by name."""

from pydantic import ValidationError

from floodprone.errors import InputError
from floodprone.recipe.tuning import TunerSettings
from floodprone.tuning.bayes import Bayes
from floodprone.tuning.evolution import ChaosGame, DifferentialEvolution, GradientBased
from floodprone.tuning.optimiser import Optimiser
from floodprone.tuning.swarms import BaldEagle, FireflySwarm, GreyWolf, SineCosine
from floodprone.tuning.sweeps import GridSearch, RandomSearch

TUNERS: dict[str, type[Optimiser]] = {
    "bayes": Bayes,
    "hfps": FireflySwarm,
    "bes": BaldEagle,
    "gbo": GradientBased,
    "cgo": ChaosGame,
    "sca": SineCosine,
    "gwo": GreyWolf,
    "de": DifferentialEvolution,
    "grid": GridSearch,
    "random": RandomSearch,
}

TUNER_TITLES = {
    "bayes": "Bayesian optimisation by expected improvement (Jones, Schonlau & Welch 1998)",
    "hfps": "hybrid firefly and particle swarm optimisation (Aydilek 2018)",
    "bes": "bald eagle search (Alsattar, Zaidan & Zaidan 2020)",
    "gbo": "the gradient-based optimiser (Ahmadianfar, Bozorg-Haddad & Chu 2020)",
    "cgo": "chaos game optimisation (Talatahari & Azizi 2021)",
    "sca": "the sine cosine algorithm (Mirjalili 2016)",
    "gwo": "the grey wolf optimiser (Mirjalili, Mirjalili & Lewis 2014)",
    "de": "differential evolution (Storn & Price 1997)",
    "grid": "grid search",
    "random": "random search",
}
"""Each completes the words "tuned by"."""


def optimiser(
    name: str, dimensions: int, population: int | None = None, iterations: int = 100, seed: int = 0
) -> Optimiser:
    """A tuner that minimises any function of the unit cube.

    >>> wolves = optimiser("gwo", dimensions=5, population=30, iterations=200)
    >>> while not wolves.done:
    ...     wolves.tell(((wolves.ask() - 0.3) ** 2).sum(axis=1))
    >>> wolves.best_loss < 1e-3
    True
    """
    try:
        settings = TunerSettings.model_validate(
            {"name": name, "population": population, "iterations": iterations}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise InputError(where + fault["msg"].removeprefix("Value error, ")) from None
    if dimensions < 1:
        raise InputError(f"dimensions: {dimensions} leaves nothing to search. Use 1 or more.")
    return TUNERS[name](dimensions, settings.members, iterations, seed)
