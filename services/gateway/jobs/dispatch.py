"""Which task goes to which worker of one lane. It holds no connection, and does no more than decide.

Hashing tasks over partitions would leave most workers idle. Here tasks wait at the gateway, jobs take
turns, and each task goes to a partition of the least busy worker that has its version of the code.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from floodprone.tasks.graph import Ready
from floodprone_services.gateway.jobs.turns import Turns
from floodprone_services.runtime.queues.broker import Member

# With no worker at all, a few tasks are sent anyway, since lag is what an autoscaler acts on.
NOBODY = Member("", slots=2, partitions=(0,))


@dataclass
class Order:
    """A job's ready task. Once sent it has a `worker`, and is `held` if known to be running there."""

    job_id: str
    ready: Ready
    since: float
    owner: str = ""
    sends: int = 0
    check_at: float = 0.0
    worker: str = ""
    partition: int = 0
    held: bool = False


class Dispatcher:
    """`sent` is keyed by task, so that jobs that need the same task share one run of it."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.sent: dict[str, Order] = {}
        self._waiting: dict[str, deque[Order]] = {}
        self._turns = Turns()
        self._backlog = 0

    def add(self, order: Order, first: bool = False) -> None:
        self._turns.add(order.job_id, order.owner)
        orders = self._waiting.setdefault(order.job_id, deque())
        if first:
            orders.appendleft(order)
        else:
            orders.append(order)
        self._backlog += 1

    def _next_turn(self, members: list[Member], load: Counter[str]) -> tuple[Order, Member] | None:
        """Take the first order of the next job that one of `members` can serve."""
        for job_id in self._turns:
            orders = self._waiting[job_id]
            if member := _least_busy(members, orders[0], load):
                self._turns.served(job_id)
                self._backlog -= 1
                if len(orders) == 1:
                    self._turns.discard(job_id)
                    del self._waiting[job_id]
                return orders.popleft(), member
        return None

    def drop(self, job_id: str) -> None:
        self._turns.discard(job_id)
        self._backlog -= len(self._waiting.pop(job_id, ()))
        for key in [key for key, order in self.sent.items() if order.job_id == job_id]:
            del self.sent[key]

    def regroup(self, members: list[Member]) -> None:
        """Take in who the workers now are. Kafka gives a lost worker's tasks to its partitions' heirs."""
        self.members = [member for member in members if member.partitions]
        owners = {partition: member.name for member in self.members for partition in member.partitions}
        for order in self.sent.values():
            if not order.held and order.worker not in owners.values():
                order.worker = owners.get(order.partition, NOBODY.name)

    def assign(self, needed: Callable[[Order], bool]) -> Iterator[Order]:
        """The orders to send now. One that is no longer `needed` is dropped when its turn comes."""
        members = self.members or [NOBODY]
        load = Counter(order.worker for order in self.sent.values())
        slots = sum(member.slots for member in members)
        while self._waiting:
            # A second task in hand hides the round trip, but near the end it could wait while others idle.
            depth = 2 if self._backlog > slots else 1
            free = [member for member in members if load[member.name] < depth * member.slots]
            if not free:
                return
            if (turn := self._next_turn(free, load)) is None:
                break
            order, member = turn
            if order.ready.key not in self.sent and needed(order):
                yield self._give(order, member, load)
        for order in self._behind_others():
            idle = [member for member in self.members if load[member.name] < member.slots]
            if second := _least_busy(idle, order, load):
                # Whichever of the two workers comes to it second finds the lease, and moves on.
                load[order.worker] -= 1
                yield self._give(order, second, load)

    def _give(self, order: Order, member: Member, load: Counter[str]) -> Order:
        self.sent.pop(order.ready.key, None)
        busy = Counter(other.partition for other in self.sent.values())
        order.worker, order.held = member.name, False
        order.partition = min(member.partitions, key=busy.__getitem__)
        self.sent[order.ready.key] = order
        load[member.name] += 1
        return order

    def _behind_others(self) -> list[Order]:
        """Sent orders that must be waiting for a slot, as workers start theirs in the order of sending."""
        free = Counter({member.name: member.slots for member in self.members})
        free.subtract(order.worker for order in self.sent.values() if order.held)
        behind = []
        for order in self.sent.values():
            if not order.held:
                free[order.worker] -= 1
                if free[order.worker] < 0:
                    behind.append(order)
        return behind

    def unserved(self) -> set[str]:
        """The jobs whose tasks no worker of this lane can run."""
        versions = {member.version for member in self.members}
        heads = [orders[0] for orders in self._waiting.values()]
        heads += [order for order in self.sent.values() if not order.held]
        return {order.job_id for order in heads if order.ready.version not in versions}

    def queued(self) -> list[Order]:
        """Every order that no worker has started."""
        return [order for orders in self._waiting.values() for order in orders] + self._behind_others()


def _least_busy(members: list[Member], order: Order, load: Counter[str]) -> Member | None:
    able = [member for member in members if member is NOBODY or member.version == order.ready.version]
    return min(able, key=lambda member: load[member.name] / member.slots, default=None)
