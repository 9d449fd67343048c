"""How good a map is, against what, and where not to trust it, in plain words."""

from dataclasses import dataclass
from typing import Any, Literal

from floodprone.validation.scorecard import Scorecard

FEWEST_FLOODS = 30
# Floods that span less than this share of the map's width are in one spot.
ONE_SPOT = 0.1
GOOD_AUC, FAIR_AUC = 0.85, 0.7
LEAST_APPLICABLE = 0.5
# A plain rule is chosen with hindsight, so a map is unsupported only if it is surely this far behind it.
CLEARLY_WORSE = 0.02

BASELINE_WORDS = {
    "elevation": "elevation alone",
    "hand": "height above the river alone",
    "position": "nearness to the recorded floods alone",
    "river_distance": "distance to the river alone",
    "logistic": "a logistic regression on the same factors",
}
_HELD_OUT_WORDS = {
    "spatial": "On ground that it had not seen",
    "events": "In a flood that it had not seen",
    "random": "On samples held out at random",
}
Level = Literal["good", "fair", "weak", "untested", "unsupported"]


@dataclass(frozen=True)
class Verdict:
    """`faults` are the reasons why the inventory cannot support a map. They lead the `headline`."""

    level: Level
    headline: str
    faults: list[str]
    findings: list[str]
    cautions: list[str]


def judge(card: Scorecard, applicable_share: float | None) -> Verdict:
    """`applicable_share` is None if there are scores but no map."""
    model, design, baselines = card.selected, card.summary["validation"], card.summary["baselines"]
    simple = [baseline for baseline in baselines if baseline["name"] != "logistic"]
    rival = max(simple, key=lambda baseline: baseline["auc"], default=None)
    thing = "model" if applicable_share is None else "map"
    low, high = model["auc_interval"]
    findings = [
        f"{_HELD_OUT_WORDS[design['scheme']]}, it ranked a flooded place above "
        f"{'a dry one' if design['dry_observed'] else 'a place with no recorded flood'} {model['auc']:.1%} "
        f"of the time (AUC {model['auc']:.3f}, 95% interval {low:.3f} to {high:.3f}; chance is 0.5)."
    ]
    if applicable_share is not None:
        findings.append(
            f"The highest-rated fifth of the land held {_share(model['caught']['20'])} of the floods."
        )
    if rival:
        findings.append(f"The best simple rule, {BASELINE_WORDS[rival['name']]}, scored {rival['auc']:.3f}.")
    findings.append(_choice(card, thing))
    cautions = _cautions(card) + _outside_training(applicable_share)

    if faults := _faults(model, design, rival):
        return Verdict(
            "unsupported", f"Do not rely on this {thing}: {'; '.join(faults)}.", faults, findings, cautions
        )
    level: Level = "good" if low >= GOOD_AUC else "fair" if low >= FAIR_AUC else "weak"
    how = {"good": "well", "fair": "moderately well", "weak": "only weakly"}[level]
    headline = f"This {thing} tells flooded ground from the rest {how}"
    if rival and rival["gain_interval"][0] <= 0:
        level = "weak" if level == "weak" else "fair"
        headline += f", but not clearly better than {BASELINE_WORDS[rival['name']]}"
    elif rival:
        headline += ", and better than any simple rule tried"
    return Verdict(level, f"{headline}.", [], findings, cautions)


def _share(share: float) -> str:
    """A share that falls short of all is never rounded up to it."""
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _choice(card: Scorecard, thing: str) -> str:
    name, count = card.summary["selected"], sum(not model.get("error") for model in card.summary["models"])
    subject = "The map is from the model" if thing == "map" else "The model is"
    if count == 1:
        return f"{subject} {name}, the only one fitted."
    return (
        f"{subject} {name}, which scored best of {count} on held-out ground. Allowing for that choice, "
        f"expect an AUC of {card.summary['validation']['auc_of_selection']:.3f}."
    )


def _faults(model: dict[str, Any], design: dict[str, Any], rival: dict[str, Any] | None) -> list[str]:
    faults = [design["record_fault"]] if design.get("record_fault") else []
    if design["flooded_samples"] < FEWEST_FLOODS:
        faults.append(
            f"it rests on too few floods ({design['flooded_samples']} places; {FEWEST_FLOODS} is the least)"
        )
    if design["flood_spread"] < ONE_SPOT:
        faults.append("the floods all lie in one spot, so nothing shows how it does elsewhere")
    if model["auc_interval"][0] <= 0.5:
        faults.append("it is no better than chance, let alone a baseline")
    elif rival and rival["gain_interval"][1] < -CLEARLY_WORSE:
        faults.append(f"it is clearly worse than a baseline, {BASELINE_WORDS[rival['name']]}")
    return faults


def _cautions(card: Scorecard) -> list[str]:
    design, cautions = card.summary["validation"], []
    if not design["dry_observed"]:
        cautions.append(
            "The record shows only where floods were seen. The rest of the land stands in for dry land, so a "
            "place that flooded unrecorded was learnt as dry."
        )
    if against := design.get("against_trend"):
        cautions.append(
            f"Its answer to {', '.join(against)} runs against the physical trend, so do not use it to test a "
            "change there, such as more rain."
        )
    if design["scheme"] == "random":
        cautions.append("Samples held out at random lie next to those learnt from, which flatters any model.")
    for baseline in card.summary["baselines"]:
        if baseline["name"] == "logistic" and baseline["gain_interval"][1] < 0:
            cautions.append(f"A logistic regression on the same factors did better ({baseline['auc']:.3f}).")
    return cautions


def _outside_training(applicable_share: float | None) -> list[str]:
    if applicable_share is None:
        return []
    outside = f"{1 - applicable_share:.0%}" if applicable_share < 0.99 else "less than 1%"
    return [
        f"Do not trust it where the model does not apply, which is {outside} of the map. "
        "Trust it less where its uncertainty is high, since models fitted on other ground disagree there."
    ]


def judge_carried(origin: dict[str, Any], applicable_share: float | None) -> Verdict:
    """For a model that was fitted, and scored, on other inputs. `origin` is what it recorded then."""
    if origin.get("no_record"):
        return _judge_untested(applicable_share, origin.get("judged", False))
    faults = list(origin.get("faults", []))
    if applicable_share is not None and applicable_share < LEAST_APPLICABLE:
        faults.append("the model does not apply to most of this land")
    findings = [
        f"Where it was fitted, the model scored an AUC of {origin['auc']:.3f}. Expect less elsewhere."
    ]
    headline = "This map is from a model fitted on other inputs, and has not been scored on these."
    if faults:
        headline = f"Do not rely on this map: {'; '.join(faults)}."
    return Verdict(
        "unsupported" if faults else "untested",
        headline,
        faults,
        findings,
        _outside_training(applicable_share),
    )


def _judge_untested(applicable_share: float | None, judged: bool) -> Verdict:
    headline = "This map was made with no flood record, and is untested here."
    weights = "the judgements in its recipe" if judged else "weights that were set elsewhere"
    findings = [f"It ranks land by {weights}. Give it any record of a flood here to test it."]
    cautions = [
        "It knows nothing of this place's own floods, and misses those from rain in towns or the sea."
    ]
    return Verdict("untested", headline, [], findings, cautions + _outside_training(applicable_share))
