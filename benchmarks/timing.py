"""Timing beside a peer, printed as rows of one table."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Timing:
    wall: float
    cpu: float
    result: object = None

    def scaled(self, factor):
        """For a peer that was timed on a sample of the work."""
        return Timing(self.wall * factor, self.cpu * factor, self.result)


def timed(function, repeats=1):
    """The fastest of `repeats` calls. CPU time includes child processes that have ended."""
    timings = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), _cpu_seconds()
        result = function()
        timings.append(Timing(time.perf_counter() - wall, _cpu_seconds() - cpu, result))
    return min(timings, key=lambda timing: timing.wall)


def _cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def compare(what, ours, peer_name, peer, target=None):
    """Print how many times faster floodprone was, by the clock and by CPU time."""
    ratio = peer.wall / ours.wall
    detail = f"{ours.wall:.3g} s; {peer_name} {peer.wall:.3g} s; {peer.cpu / max(ours.cpu, 1e-9):.1f}x by CPU"
    row(what, f"{ratio:.1f}x ({detail})", target and f"{target}x", target is None or ratio >= target)


def row(what, figure, target=None, met=True):
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"| {what} | {figure} | {verdict} |", flush=True)
