"""A strategy's way to the gate."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator

from componentize_py_types import Err

from .objects import Node, Pod, Pods, ids_of

# A filter's world has neither.
with contextlib.suppress(ImportError):
    from wit_world.imports import evictions, groups


class Refused(Exception):
    """The gate does not admit a move or a group. The cause is as in a plan."""

    def __init__(self, refusal: groups.Refusal) -> None:
        super().__init__(f"{refusal.cause}: {refusal.detail}")
        self.cause, self.detail = refusal.cause, refusal.detail


def _admitted[T](ask: Callable[[], T]) -> T:
    try:
        return ask()
    except Err as error:
        raise Refused(error.value) from None


@dataclasses.dataclass(frozen=True)
class Departure:
    """One pod of the plan so far."""

    pod: Pod
    origin: Node
    is_own: bool


class Group:
    """A set of moves that the gate admits whole or not at all."""

    def move_to(self, pod: Pod, targets: Iterable[Node], reason: str) -> Node | None:
        """Adds a move and says where the replacement is expected, or raises Refused."""
        node = _admitted(lambda: groups.place(pod.id, ids_of(targets), reason))
        return None if node is None else Node(node)

    def in_turns(self) -> None:
        """Lets further moves wait for earlier ones, where a budget or a cap demands."""
        groups.take_turns()

    def take_back(self) -> bool:
        """Undoes the last move, if there is one."""
        return groups.take_back()


@contextlib.contextmanager
def _group(aim: groups.Aim) -> Iterator[Group]:
    _admitted(lambda: groups.begin(aim))
    try:
        yield Group()
    except BaseException:
        groups.abandon()
        raise
    _admitted(groups.commit)


class Plan:
    """Takes proposals to the gate. Each says whether the pod is now in the plan."""

    def __init__(self) -> None:
        self.is_full = False

    def renew(self, pod: Pod, reason: str) -> bool:
        """The pod should be replaced, wherever the new one lands."""
        return self._propose(lambda: evictions.propose(pod.id, reason))

    def move_away(self, pod: Pod, reason: str) -> bool:
        """The pod should leave its node."""
        return self._propose(lambda: evictions.propose_leave(pod.id, reason))

    def move_to(
        self, pod: Pod, targets: Iterable[Node], reason: str, must_fit: bool = True
    ) -> bool:
        """It should go to one of these. Without `must_fit`, `nodeFit` decides."""
        ids = ids_of(targets)
        return self._propose(
            lambda: evictions.propose_move(pod.id, ids, must_fit, reason)
        )

    def move_reopening(self, pod: Pod, target: Node, reason: str) -> bool:
        """The same, to a node that reseat may have emptied."""
        return self._propose(
            lambda: evictions.propose_reopening(pod.id, target.id, reason)
        )

    def _propose(self, send: Callable[[], evictions.Verdict]) -> bool:
        if self.is_full:
            return False
        verdict = send()
        self.is_full = verdict == evictions.Verdict.STOP
        return verdict == evictions.Verdict.ACCEPTED

    def together(self) -> contextlib.AbstractContextManager[Group]:
        """For `with`: keeps all of the group's moves, or none and raises Refused."""
        return _group(groups.Aim_Together())

    def empty_node(
        self, node: Node, price: float | None = None
    ) -> contextlib.AbstractContextManager[Group]:
        """The same for moving all of a node's holders."""
        return _group(groups.Aim_EmptyNode(groups.Emptying(node.id, price)))

    def make_room(
        self, pending: Pod, node: Node
    ) -> contextlib.AbstractContextManager[Group]:
        """The same for opening a place on a node for a Pending pod."""
        return _group(groups.Aim_RoomFor(groups.Room(pending.id, node.id)))

    def revoke_last_group(self) -> bool:
        """Takes back this run's last group, and every proposal since."""
        self.is_full = False
        return groups.revoke()

    @property
    def checks_fit(self) -> bool:
        return evictions.checks_fit()

    def evictable(self, pods: Pods) -> Pods:
        """Those that no protection keeps, and that are not planned."""
        return Pods(evictions.evictable(pods.ids))

    def movable(self, pods: Pods) -> Pods:
        """Those that pass the last checks, such as fit."""
        return Pods(evictions.movable(pods.ids))

    def cheapest_first(self, pods: Pods) -> Pods:
        return Pods(evictions.cheapest_first(pods.ids))

    def guards(self, pods: Pods) -> list[groups.Refusal | None]:
        """For each, what would refuse it now, whatever its fit."""
        return groups.guards(pods.ids)

    def refusal(self, pod: Pod) -> groups.Refusal | None:
        """Why this run's last proposal of the pod was refused."""
        return groups.last_refusal(pod.id)

    def departures(self) -> list[Departure]:
        """The plan so far."""
        planned = evictions.planned()
        pairs = zip(Pods([one.pod for one in planned]), planned)
        return [Departure(pod, Node(one.origin), one.is_own) for pod, one in pairs]
