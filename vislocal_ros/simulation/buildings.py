"""A building's faces: walls, cornice, roof, chimney and awnings."""

from functools import partial

import numpy as np

from vislocal_ros.geometry import Floats
from vislocal_ros.simulation.facades import ACCENTS, Facade
from vislocal_ros.simulation.faces import Face, grown, plain, ring, sides
from vislocal_ros.simulation.looks import Colour, Look
from vislocal_ros.simulation.sheet import WHITE, Sheet, pick, scaled
from vislocal_ros.simulation.town import SIDES, Building

_ROOFING = [(66, 88, 164), (92, 82, 78), (62, 74, 112)]


def building_faces(building: Building, look: Look, visit: int) -> list[Face]:
    rng = np.random.default_rng([building.seed, 3])
    box, height = building.footprint, building.height_m
    facades = [Facade(building, side, look, visit) for side in range(4)]
    walls = sides(ring(box, 0), ring(box, height), [facade.paint for facade in facades], True)
    eaves = ring(grown(box, 0.3), height + 0.25)
    faces = walls + sides(ring(box, height), eaves, [plain(scaled(facades[0].trim, 0.9))] * 4, True)
    if building.has_garden or rng.random() < 0.65:
        inset = min(box[2] - box[0], box[3] - box[1]) * rng.uniform(0.2, 0.45)
        ridge = height + rng.uniform(2.4, 3.8)
        tiles = partial(_tiles, pick(rng, _ROOFING), building.seed)
        faces += sides(eaves, ring(grown(box, -inset), ridge), [tiles] * 4, True)
        x, y, _ = ring(grown(box, -inset), 0)[rng.integers(4)]
        stack = grown((x, y, x, y), 0.4)
        faces += sides(
            ring(stack, height), ring(stack, ridge + 1), [plain((72, 86, 136))] * 4, True
        )
    for facade, wall, outward in zip(facades, walls, SIDES, strict=True):
        if facade.has_shop and rng.random() < 0.5:
            faces += _awning(wall.corners[0], wall.corners[1], np.array([*outward, 0]), rng)
    return faces


def _tiles(colour: Colour, seed: int) -> Sheet:
    sheet = Sheet(10, 4, 16).fill(colour)
    for y in np.arange(0, 4, 0.25):
        sheet.shade(0, y, 10, 0.06, 0.75)
    sheet.mottle(np.random.default_rng(seed), (0.25, 0.25), 0.14)
    return sheet


def _awning(start: Floats, end: Floats, outward: Floats, rng: np.random.Generator) -> list[Face]:
    margins = rng.uniform(0.08, 0.3, (2, 1)) * (end - start)
    wall = np.array([start + margins[0], end - margins[1]]) + np.array([0, 0, 3.0])
    rim = wall + 1.1 * outward - (0, 0, 0.45)
    cloth = partial(_stripes, scaled(pick(rng, ACCENTS[:3]), 1.3))
    return [
        Face(np.concatenate([rim, wall[::-1]]), cloth, True, is_card=True),
        Face(np.concatenate([rim - (0, 0, 0.2), rim[::-1]]), cloth, True, is_card=True),
    ]


def _stripes(colour: Colour) -> Sheet:
    sheet = Sheet(6.25, 0.25, 32).fill(colour)
    for x in np.arange(0.25, 6, 0.5):
        sheet.box(x, 0, 0.25, 0.25, WHITE)
    return sheet
