"""Edmonds' primal-dual algorithm for the cheapest perfect matching, on a dense matrix.

Every unmatched vertex roots an alternating tree. As time runs, the prices of outer vertices
rise and those of inner vertices fall, and an edge is used at the moment that its ends' prices
add up to its cost. No edge is ever overpriced, which proves the final matching the cheapest.

Three things make this quick in NumPy. The search starts from any feasible prices, so good
ones leave it little to do. An augmentation fells only the two trees that it joins. And a
vertex's row is read only when its next event may be due.
"""

from heapq import heappop, heappush
from itertools import count
from math import inf

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.matching.blossom import (
    INNER,
    LOOSE,
    NO_EDGE,
    OUTER,
    Blossom,
    Edge,
    backwards,
    enclose,
)

_NO_TREE = -1


class Forest:
    """Finds a matching with as many edges as possible: the cheapest, if it covers everyone.

    `costs` is symmetric, with inf where there is no edge and on the diagonal. No two `prices`
    may add up to more than their edge's cost.
    """

    def __init__(self, costs: Floats, prices: Floats) -> None:
        n = len(costs)
        self.costs = costs
        self.now = 0.0
        self.reads = 0
        #: Events this close are simultaneous: rounding must not hide a tie.
        self.instant = 8 * float(np.spacing(np.median(np.abs(prices))))
        #: A vertex's price at time t is `price + side * t`.
        self.price = prices.copy()
        #: The same, but −inf for the vertices that an outer, or a loose, vertex cannot reach.
        self.price_unless_inner, self.price_if_outer = prices.copy(), prices.copy()
        #: The time that an edge from an outer vertex to this one takes to lose a unit of slack.
        self.pace = np.full(n, 0.5)
        self.root = np.arange(n)
        singles = [Blossom(vertex, side=OUTER) for vertex in np.arange(n)[:, None]]
        self.top = np.array(singles, object)
        self.trees = {vertex: [single] for vertex, single in enumerate(singles)}
        #: No edge becomes tight before one of its ends is due.
        self.due = [0.0] * n
        self.events: list[tuple[float, int, int | Blossom]] = [(0.0, v, v) for v in range(n)]
        self.tickets = count(n)

    def grow(self, most_reads: float = inf) -> bool:
        """Search to the end; False if that would mean reading more rows than allowed."""
        while self.events and len(self.trees) > 1:
            if self.reads > most_reads:
                return False
            time, _, subject = heappop(self.events)
            if isinstance(subject, Blossom):
                if subject.side == INNER and subject.price == time:
                    self.now = max(self.now, time)
                    self._expand(subject)
            elif self.due[subject] == time:
                self.due[subject] = inf
                self._visit(subject)
        return True

    def pairs(self) -> list[Edge]:
        pairs: list[Edge] = []
        closed: list[Blossom] = list(dict.fromkeys(self.top))
        while closed:
            blossom = closed.pop()
            if blossom.children:
                closed += blossom.open()[0]
            elif blossom.mate[0] < blossom.mate[1]:
                pairs.append(blossom.mate)
        return sorted(pairs)

    def _visit(self, vertex: int) -> None:
        """Use the vertex's next tight edge, or wait if something else may come first."""
        blossom = self.top[vertex]
        if blossom.side == INNER:
            return
        self.reads += 1
        times = self._tight_times(vertex, blossom)
        other = int(times.argmin())
        time = float(times[other])
        if time == inf or (self.events and time > self.events[0][0] + self.instant):
            self._wake(vertex, time)
            return
        self.now = max(self.now, time)
        self._wake(vertex, self.now)
        if blossom.side == LOOSE:
            self._extend(other, vertex)
            return
        other = self._most_useful(vertex, (times <= self.now + self.instant).nonzero()[0], other)
        if self.root[other] == _NO_TREE:
            self._extend(vertex, other)
        elif self.root[other] == self.root[vertex]:
            self._shrink(vertex, other)
        else:
            self._augment(vertex, other)

    def _tight_times(self, vertex: int, blossom: Blossom) -> Floats:
        outer = blossom.side == OUTER
        times: Floats = self.costs[vertex] - (
            self.price_unless_inner if outer else self.price_if_outer
        )
        times -= self.price[vertex]
        if outer:
            times *= self.pace
            if blossom.children:
                times[blossom.members] = inf
        return times

    def _most_useful(self, vertex: int, tied: Ints, first: int) -> int:
        """Among tight edges, one to another tree ends the search and one within it helps least."""
        if len(tied) < 2:
            return first
        roots = self.root[tied]
        return int(tied[((roots != self.root[vertex]) * (1 + (roots != _NO_TREE))).argmax()])

    def _extend(self, outer: int, loose: int) -> None:
        """Add a matched pair of blossoms to a tree."""
        root, near = int(self.root[outer]), self.top[loose]
        far = self.top[near.mate[1]]
        self._plant(near, INNER, root, (loose, outer))
        self._plant(far, OUTER, root, far.mate)
        self._wake_all(far)

    def _augment(self, first: int, second: int) -> None:
        """Match along the path between two roots, and set their trees loose."""
        for edge in ((first, second), (second, first)):
            path = self._path_to_root(edge[0])
            path[0].mate = edge
            for inner, outer in zip(path[1::2], path[2::2], strict=True):
                inner.mate, outer.mate = inner.up, backwards(inner.up)
            for blossom in self.trees.pop(int(self.root[edge[0]])):
                if blossom.side == INNER:
                    self._wake_all(blossom)
                if blossom.side != LOOSE:
                    self._move(blossom, LOOSE, _NO_TREE)

    def _shrink(self, first: int, second: int) -> None:
        """Make one outer blossom of the odd cycle that an edge closes within a tree."""
        root = int(self.root[first])
        down, up = self._path_to_root(first), self._path_to_root(second)
        while down and up and down[-1] is up[-1]:
            fork = down.pop()
            up.pop()
        down.reverse()
        links = [*(backwards(child.up) for child in down), (first, second)]
        blossom = enclose([fork, *down, *up], links + [child.up for child in up])
        for child in blossom.children:
            if child.side == INNER:
                self._wake_all(child)
            self._move(child, LOOSE, _NO_TREE)
        self.top[blossom.members] = blossom
        self._plant(blossom, OUTER, root, blossom.mate)

    def _expand(self, blossom: Blossom) -> None:
        """Open an inner blossom whose price has run out. The tree keeps the even way through."""
        entry = blossom.up
        root = int(self.root[entry[0]])
        self._move(blossom, LOOSE, _NO_TREE)
        children, links = blossom.open()
        for child in children:
            self.top[child.members] = child
        entered = children.index(self.top[entry[0]])
        if entered % 2:
            children, entered = [children[0], *children[:0:-1]], len(children) - entered
            links = [backwards(link) for link in reversed(links)]
        for at, up in enumerate([*links[:entered], entry]):
            self._plant(children[at], OUTER if at % 2 else INNER, root, up)
        for child in children:
            if child.side != INNER:
                self._wake_all(child)

    def _path_to_root(self, vertex: int) -> list[Blossom]:
        path = [self.top[vertex]]
        while path[-1].up != NO_EDGE:
            path.append(self.top[path[-1].up[1]])
        return path

    def _plant(self, blossom: Blossom, side: int, root: int, up: Edge) -> None:
        blossom.up = up
        self._move(blossom, side, root)
        self.trees[root].append(blossom)
        if side == INNER and blossom.children:
            heappush(self.events, (blossom.price, next(self.tickets), blossom))

    def _move(self, blossom: Blossom, side: int, root: int) -> None:
        """Change a blossom's side, keeping its prices as they are at this moment."""
        shift = (blossom.side - side) * self.now
        blossom.side = side
        blossom.price += shift
        # A plain index is several times quicker than an array of one.
        members = blossom.members if blossom.children else blossom.members.item()
        self.price[members] = price = self.price[members] + shift
        self.price_unless_inner[members] = -inf if side == INNER else price
        self.price_if_outer[members] = price if side == OUTER else -inf
        self.pace[members] = 0.5 if side == OUTER else 1.0
        self.root[members] = root

    def _wake_all(self, blossom: Blossom) -> None:
        """Its edges have begun to lose slack faster, so their due times no longer hold."""
        for vertex in blossom.members.tolist():
            self._wake(vertex, self.now)

    def _wake(self, vertex: int, time: float) -> None:
        if time < self.due[vertex]:
            self.due[vertex] = time
            heappush(self.events, (time, next(self.tickets), vertex))
