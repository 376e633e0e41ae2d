"""What stands where: a ring road and two avenues, around three blocks and a park."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from vislocal_ros.errors import InputError

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""West, south, east, north."""

BLOCK_M = 38.0
"""Between the centre lines of parallel streets."""
EDGE_M = 64.0
"""From the town's centre to the end of an avenue."""
KERB_M = 5.0
FRONTAGE_M = 7.5
"""Like the kerb, from a street's centre line."""
PARK: Box = (FRONTAGE_M, FRONTAGE_M, BLOCK_M - FRONTAGE_M, BLOCK_M - FRONTAGE_M)
SIDES: tuple[Point, ...] = ((0, -1), (1, 0), (0, 1), (-1, 0))
"""Outward normals of a box; side i runs from corner i to the next."""

_ROW_DEPTH_M = 11.0


@dataclass(frozen=True)
class Building:
    footprint: Box
    storeys: int
    fronts: tuple[bool, ...]
    """Which of `SIDES` face a street."""
    has_garden: bool
    seed: int

    @property
    def height_m(self) -> float:
        """To the eaves."""
        return 1.4 + 3.0 * self.storeys


@dataclass(frozen=True)
class Spot:
    """Where a tree, lamp, sign or car stands."""

    x: float
    y: float
    yaw: float
    seed: int


@dataclass(frozen=True)
class Fence:
    start: Point
    end: Point
    seed: int


@dataclass(frozen=True)
class Street:
    """A straight piece between junctions."""

    start: Point
    yaw: float
    length_m: float

    def at(self, along_m: float, left_m: float) -> Point:
        cos, sin = round(np.cos(self.yaw)), round(np.sin(self.yaw))
        x, y = self.start
        return x + along_m * cos - left_m * sin, y + along_m * sin + left_m * cos

    def spot(self, along_m: float, left_m: float, rng: np.random.Generator) -> Spot:
        """Heads with the traffic on its side, which keeps right."""
        return Spot(*self.at(along_m, left_m), self.yaw + np.pi * (left_m > 0), _draw_seed(rng))


class Town:
    """The streets are the same for every seed; all that lines them is not."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.streets = list(_streets())
        self.buildings: list[Building] = []
        self.fences: list[Fence] = []
        self.trees: list[Spot] = []
        self.lamps: list[Spot] = []
        self.signs: list[Spot] = []
        # A figure of eight, left open so that it meets itself only in the town's centre.
        route = ((0, -0.75), (0, 1), (1, 1), (1, 0), (-1, 0), (-1, -1), (-0.25, -1))
        self.waypoints = [(x * BLOCK_M, y * BLOCK_M) for x, y in route]

        rng = self.random("layout")
        for lot in _lots(rng):
            self._build_on(lot, rng)
        for street in self.streets:
            self._furnish(street, rng)
        self._plant_park(rng)

    def random(self, purpose: str, visit: int = 0) -> np.random.Generator:
        """A stream of its own for each purpose, so that none shifts another."""
        if min(self.seed, visit) < 0:
            raise InputError(f"Seed {self.seed}, visit {visit}: use numbers of 0 or more.")
        return np.random.default_rng([self.seed, visit, *purpose.encode()])

    def cars(self, visit: int) -> list[Spot]:
        rng = self.random("cars", visit)
        return [
            street.spot(along + rng.uniform(-0.5, 0.5), side * (KERB_M - 1.1), rng)
            for street, side in product(self.streets, (-1, 1))
            for along in np.arange(13.0, street.length_m - 12, 6.0)
            if rng.random() < 0.4
        ]

    def _build_on(self, lot: Box, rng: np.random.Generator) -> None:
        edges = list(pairwise([*corners_of(lot), corners_of(lot)[0]]))
        beyond = np.mean(edges, axis=1) + 4 * np.array(SIDES)
        fronts = tuple(_is_road(x, y) for x, y in beyond)
        has_garden = rng.random() < 0.25
        set_back = rng.uniform(1.8, 2.8) if has_garden else rng.uniform(0, 0.6)
        south, east, north, west = (set_back * front for front in fronts)
        footprint = (lot[0] + west, lot[1] + south, lot[2] - east, lot[3] - north)
        storeys = int(rng.integers(2, 4) if has_garden else rng.integers(2, 6))
        seed = _draw_seed(rng)
        self.buildings.append(Building(footprint, storeys, fronts, has_garden, seed))
        if has_garden:
            self.fences += [Fence(*edges[side], seed) for side in range(4) if fronts[side]]

    def _furnish(self, street: Street, rng: np.random.Generator) -> None:
        side = int(rng.choice([-1, 1]))
        for along in (11.0, 27.0):
            side = -side
            if along < street.length_m:
                self.lamps.append(street.spot(along + rng.uniform(-2, 2), side * 5.4, rng))
                if rng.random() < 0.55:
                    self.trees.append(street.spot(along + rng.uniform(-1, 4), -side * 5.7, rng))
        for along, left in ((7.0, 5.5), (street.length_m - 7, -5.5)):
            if rng.random() < 0.6:
                self.signs.append(street.spot(along, left, rng))

    def _plant_park(self, rng: np.random.Generator) -> None:
        corners, seed = np.array(corners_of(PARK)), _draw_seed(rng)
        centre = corners.mean(axis=0)
        for start, end in pairwise([*corners, corners[0]]):
            for first, last in ((0, 0.43), (0.57, 1)):  # a gate in the middle
                a, b = start + first * (end - start), start + last * (end - start)
                self.fences.append(Fence((a[0], a[1]), (b[0], b[1]), seed))
            for share in ((0.8, 0.3), (0.35, 0.75)):
                x, y = centre + (start - centre) * share + rng.uniform(-1, 1, 2)
                self.trees.append(Spot(x, y, rng.uniform(0, np.pi), _draw_seed(rng)))
        self.lamps.append(Spot(centre[0], centre[1], 0.0, seed))


def corners_of(box: Box) -> list[Point]:
    """Anticlockwise from the south-west."""
    west, south, east, north = box
    return [(west, south), (east, south), (east, north), (west, north)]


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _is_road(x: float, y: float) -> bool:
    outer = max(abs(x), abs(y))
    return bool(abs(outer - BLOCK_M) < KERB_M or (min(abs(x), abs(y)) < KERB_M and outer < EDGE_M))


def _streets() -> Iterator[Street]:
    for across, start in product((-BLOCK_M, 0.0, BLOCK_M), (-BLOCK_M, 0.0)):
        yield Street((start, across), 0.0, BLOCK_M)
        yield Street((across, start), np.pi / 2, BLOCK_M)
    for x, y in SIDES:
        yield Street((x * BLOCK_M, y * BLOCK_M), float(np.arctan2(y, x)), EDGE_M - BLOCK_M)


def _lots(rng: np.random.Generator) -> Iterator[Box]:
    near, far = FRONTAGE_M, BLOCK_M - FRONTAGE_M
    outside = BLOCK_M + FRONTAGE_M
    back = outside + _ROW_DEPTH_M
    for sign_x, sign_y in product((1, -1), repeat=2):
        rows = [
            (near, outside, back, back),
            (outside, near, back, outside),
            (near, back, near + _ROW_DEPTH_M, EDGE_M),
            (back, near, EDGE_M, near + _ROW_DEPTH_M),
        ]
        if (sign_x, sign_y) != (1, 1):
            split = rng.uniform(near + 9, far - 9)
            rows += [(near, near, far, split), (near, split, far, far)]
        for west, south, east, north in rows:
            xs, ys = (
                sorted((sign_x * west, sign_x * east)),
                sorted((sign_y * south, sign_y * north)),
            )
            yield from _divide((xs[0], ys[0], xs[1], ys[1]), rng)
    half = near + 3  # wide enough to close an avenue whose last houses are set back
    for start in (EDGE_M, -EDGE_M - _ROW_DEPTH_M):
        yield (-half, start, half, start + _ROW_DEPTH_M)
        yield (start, -half, start + _ROW_DEPTH_M, half)


def _divide(row: Box, rng: np.random.Generator) -> Iterator[Box]:
    west, south, east, north = row
    along_x = east - west > north - south
    start, end = (west, east) if along_x else (south, north)
    count = max(1, round((end - start) / rng.uniform(8, 12)))
    cuts = np.linspace(start, end, count + 1)
    cuts[1:-1] += rng.uniform(-1.2, 1.2, count - 1)
    for a, b in pairwise(cuts.tolist()):
        yield (a, south, b, north) if along_x else (west, a, east, b)
