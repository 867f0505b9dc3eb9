"""A vertex, or an odd cycle of smaller blossoms that the search treats as one vertex."""

from dataclasses import dataclass, field

import numpy as np

from facegauge.numerics.arrays import Ints

#: Two vertices. A blossom's own edges name its vertex first.
Edge = tuple[int, int]
NO_EDGE = (-1, -1)

#: A blossom's side in its tree is also the rate at which its prices move.
OUTER, LOOSE, INNER = 1, 0, -1


@dataclass(eq=False, slots=True)
class Blossom:
    """The matching inside a cycle is settled only when the cycle is opened."""

    #: Its vertices: those of each child in turn.
    members: Ints
    children: list["Blossom"] = field(default_factory=list)
    #: Link k runs from child k to the next one round the cycle.
    links: list[Edge] = field(default_factory=list)
    #: The matched edge that leaves the blossom.
    mate: Edge = NO_EDGE
    #: The edge towards the root of its tree.
    up: Edge = NO_EDGE
    side: int = LOOSE
    #: The cycle's dual variable at time t is `price + side * t`, and must not fall below 0.
    price: float = 0.0

    def open(self) -> tuple[list["Blossom"], list[Edge]]:
        """Match the children, and return the cycle from the one that is matched outside it."""
        base = 0 if self.mate == NO_EDGE else self._child_with(self.mate[0])
        children = self.children[base:] + self.children[:base]
        links = self.links[base:] + self.links[:base]
        children[0].mate = self.mate
        for at in range(1, len(children), 2):
            children[at].mate, children[at + 1].mate = links[at], backwards(links[at])
        return children, links

    def _child_with(self, vertex: int) -> int:
        ends = np.cumsum([len(child.members) for child in self.children])
        return int(np.searchsorted(ends, (self.members == vertex).argmax(), side="right"))


def enclose(children: list[Blossom], links: list[Edge]) -> Blossom:
    """The blossom of a cycle whose first child is nearest the root."""
    members = np.concatenate([child.members for child in children])
    return Blossom(members, children, links, mate=children[0].mate)


def backwards(edge: Edge) -> Edge:
    return edge[1], edge[0]
