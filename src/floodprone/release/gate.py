"""The release gate: whether a new version of a map may replace the live one with nobody looking."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.models.metrics import auc

# With fewer labels of either kind, an AUC's error is several times any useful margin.
FEWEST_LABELS = 5
# Added floods are credible if they lie below the dry land beside them this often,
LEAST_BELOW_BANKS = 0.7
# or, where the accepted floods have no such shoreline, nearly as low as they do and not by chance,
LOWNESS_SHARE, STANDARD_ERRORS = 0.75, 3
# or if the live version ranks them with this AUC, or within this margin of the accepted floods' AUC.
WELL_FORESEEN, FORESEEN_MARGIN = 0.8, 0.1
# Doubtful floods up to this share of the accepted ones pass. They are not accepted, so they add up.
DOUBTFUL_SHARE = 0.05
# A class with less of the map than this doubles or halves by chance.
SMALLEST_CLASS = 0.01
NEW_CLASSES = (
    "it is the first version from the new default model, whose index is not that of release 0.1.0, so its "
    "classes were drawn afresh and a person must approve them"
)


@dataclass(frozen=True)
class Limits:
    """The `_floods` limits are shares of the accepted floods, and `top_class_change` is of those classes.

    The other `_change` limits are shares of the mapped area.
    """

    auc_margin: float = 0.02
    min_auc: float = 0.6
    coverage_change: float = 0.05
    applicable_change: float = 0.1
    class_change: float = 0.1
    missing_floods: float = 0.05
    lowered_floods: float = 0.1
    top_class_change: float = 0.25
    require_approval: bool = False

    def looser_than(self, other: "Limits") -> bool:
        return any(
            value < other.min_auc if name == "min_auc" else value > getattr(other, name)
            for name, value in self.shares().items()
        )

    def shares(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name != "require_approval"}


@dataclass(frozen=True)
class Areas:
    """Shares are of the mapped area, and classes run from the least prone. `flood_km2` was learnt from."""

    mapped_km2: float
    applicable_share: float
    class_shares: list[float]
    flood_km2: float = 0.0


@dataclass(frozen=True)
class Skill:
    """AUCs on the reserved ground, or None where there are too few labels.

    `own_auc` is on the new version's own labels. The rest are on those already accepted.
    """

    reserve_auc: float | None
    own_auc: float | None
    best_version: int
    best_auc: float | None
    flooded_labels: int
    dry_labels: int


@dataclass(frozen=True)
class Change:
    """Land lost and gained, as shares of the live version's. Classes moved, as shares of what both map.

    `lowered_flood_share` is of the accepted floods, and counts a fall of two classes twice.
    """

    lost_share: float
    gained_share: float
    raised_share: float
    lowered_share: float
    lowered_flood_share: float


@dataclass(frozen=True)
class Banks:
    """How floods lie against the dry land beside them.

    `below_share` is of the pairs across their edge, and is 0.5 by chance. `lowness` is a mean over all
    flooded cells: 1 for a cell below its banks, -1 for one above them, and 0 for one that has none.
    """

    below_share: float
    lowness: float
    standard_error: float


@dataclass(frozen=True)
class InventoryChange:
    """An inventory against the accepted floods. `foreseen_auc` is the live version's, on the added ones."""

    kept_km2: float
    added_km2: float
    missing_km2: float
    added_banks: Banks | None = None
    accepted_banks: Banks | None = None
    foreseen_auc: float | None = None

    @property
    def accepted_km2(self) -> float:
        return self.kept_km2 + self.missing_km2

    @property
    def missing_share(self) -> float:
        return self.missing_km2 / (self.accepted_km2 or 1)


def reserve_auc(labels: IntArray, scores: FloatArray) -> float | None:
    mapped = np.isfinite(scores)
    enough = np.bincount(labels[mapped], minlength=2).min() >= FEWEST_LABELS
    return auc(labels[mapped], scores[mapped]) if enough else None


def measure_skill(
    labels: IntArray, scores: FloatArray, rivals: dict[int, FloatArray], own_auc: float | None
) -> Skill:
    """`rivals` holds earlier versions' scores. All are measured at the places that all of them map."""
    shared = np.isfinite([scores, *rivals.values()]).all(axis=0)
    labels = labels[shared]
    aucs = {number: reserve_auc(labels, theirs[shared]) for number, theirs in rivals.items()}
    best = max(aucs, key=lambda number: (aucs[number] or 0, number), default=0)
    dry, flooded = np.bincount(labels, minlength=2).tolist()
    return Skill(reserve_auc(labels, scores[shared]), own_auc, best, aucs.get(best), flooded, dry)


def skill_objections(skill: Skill, limits: Limits) -> list[str]:
    found, best, own = skill.reserve_auc, skill.best_auc, skill.own_auc
    if found is None:
        return [
            f"it cannot be judged: the reserved ground has {skill.flooded_labels} flooded and "
            f"{skill.dry_labels} dry labels on the map, and {FEWEST_LABELS} of each are needed"
        ]
    if best is not None and found < best - limits.auc_margin:
        return [
            f"its AUC on the reserved ground is {found:.3f}, more than {limits.auc_margin:g} below "
            f"the {best:.3f} of version {skill.best_version}"
        ]
    if found < limits.min_auc:
        return [f"its AUC on the reserved ground is {found:.3f}, below the least of {limits.min_auc:g}"]
    # No model learns from the reserved ground, so labels spoilt only there would otherwise be accepted.
    if own is None:
        return ["its own labels on the reserved ground are too few to judge later versions by"]
    if own < limits.min_auc:
        return [
            f"its own labels on the reserved ground disagree with it: the AUC on them is {own:.3f}, "
            f"below the least of {limits.min_auc:g}"
        ]
    return []


def map_objections(verdict: dict[str, Any], leaks: list[str], trusted: list[str]) -> list[str]:
    """What is wrong with a version in itself. `verdict` is that of its summary."""
    reasons = [
        f"its layer '{name}' by itself separates the flooded cells from the dry ones, so it was probably "
        "made from the flood record and cannot foresee another flood"
        for name in leaks
        if name not in trusted
    ]
    if verdict["level"] == "unsupported":
        reasons.insert(0, f"its verdict is 'unsupported' ({'; '.join(verdict['faults'])})")
    return reasons


def follows_terrain(added: Banks | None, accepted: Banks | None) -> bool:
    """Floods from rain and sewers have no shoreline, so additions to them are held to their own standard."""
    if added is None:
        return False
    if added.below_share >= LEAST_BELOW_BANKS:
        return True
    if accepted is None or accepted.below_share >= LEAST_BELOW_BANKS:
        return False
    return added.lowness > max(LOWNESS_SHARE * accepted.lowness, STANDARD_ERRORS * added.standard_error)


def is_doubtful(change: InventoryChange, skill: Skill) -> bool:
    """Whether floods were added that neither the terrain nor the live version bears out."""
    if change.foreseen_auc is None or follows_terrain(change.added_banks, change.accepted_banks):
        return False
    return change.foreseen_auc < min((skill.best_auc or 1) - FORESEEN_MARGIN, WELL_FORESEEN)


def inventory_objections(change: InventoryChange, skill: Skill, limits: Limits) -> list[str]:
    reasons = []
    if change.missing_share > limits.missing_floods:
        reasons.append(
            f"its inventory lacks {change.missing_share:.1%} of the accepted floods "
            f"({change.missing_km2:,.2f} km²), over the limit of {limits.missing_floods:.1%}, and only "
            "promoting it as a new baseline withdraws them"
        )
    if is_doubtful(change, skill) and change.added_km2 > DOUBTFUL_SHARE * change.accepted_km2:
        reasons.append(
            f"its inventory adds {change.added_km2:,.2f} km² of floods that do not follow the terrain, and "
            f"that the live version did not foresee (AUC {change.foreseen_auc:.2f})"
        )
    return reasons


def coverage_objections(change: Change, limits: Limits) -> list[str]:
    return [
        f"it {verb} {share:.1%} of the area, over the limit of {limits.coverage_change:.1%}"
        for verb, share in (("loses", change.lost_share), ("adds", change.gained_share))
        if share > limits.coverage_change
    ]


def class_objections(new: Areas, old: Areas, change: Change, names: list[str], limits: Limits) -> list[str]:
    """`names` are the classes'. Where the floods have grown, the map may grow with them."""
    reasons = []
    if change.lowered_flood_share > limits.lowered_floods:
        reasons.append(
            f"ground that is known to have flooded falls by {change.lowered_flood_share:.2f} classes on "
            f"average, over the limit of {limits.lowered_floods:g}"
        )
    growth = max(new.flood_km2 / old.flood_km2, 1) if old.flood_km2 else 1
    for lowest in sorted({len(names) - 1, (len(names) + 1) // 2}, reverse=True):
        before, now = sum(old.class_shares[lowest:]), sum(new.class_shares[lowest:])
        leeway = limits.top_class_change * max(before, SMALLEST_CLASS)
        if not before - leeway <= now <= (before + leeway) * growth:
            what = f"the class '{names[lowest]}'" + (" with those above it" if names[lowest + 1 :] else "")
            reasons.append(
                f"{what} goes from {before:.1%} to {now:.1%} of the map, by over "
                f"{limits.top_class_change:.0%} of itself"
            )
            break
    # Under fixed bounds, the lower classes of a graded index spread faster than the flood does.
    explained = (growth**2 - 1) * sum(old.class_shares[1:])
    moves = [("the applicable area", old.applicable_share, new.applicable_share, limits.applicable_change)]
    moves += [
        (f"the class '{name}'", before, now, limits.class_change)
        for name, before, now in zip(names, old.class_shares, new.class_shares, strict=True)
    ]
    return reasons + [
        f"{what} goes from {before:.1%} to {now:.1%} of the map, by over {limit * 100:g} points"
        for what, before, now, limit in moves
        if abs(now - before) > limit + explained
    ]
