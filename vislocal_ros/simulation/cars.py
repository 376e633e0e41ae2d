"""A parked car's faces."""

from dataclasses import replace
from functools import partial

import numpy as np

from vislocal_ros.simulation.faces import Face, placed, plain, ring, sides, upright
from vislocal_ros.simulation.looks import Colour
from vislocal_ros.simulation.sheet import BLACK, WHITE, Sheet, pick, scaled
from vislocal_ros.simulation.town import Spot

_PAINTWORK = [
    (44, 42, 176), (150, 84, 40), (196, 194, 190), (226, 228, 228), (58, 54, 52), (78, 100, 56),
    (70, 176, 216), (124, 118, 112),
]  # fmt: skip
# Where the cabin starts at the waist and at the roof, and the roof's height.
_SALOON, _HATCHBACK, _VAN = (-1.45, -0.85, 1.42), (-1.95, -1.5, 1.5), (-1.98, -1.88, 1.85)


def car_faces(car: Spot) -> list[Face]:
    rng = np.random.default_rng(car.seed)
    colour = pick(rng, _PAINTWORK, 10)
    waist_x, roof_x, height = (_SALOON, _HATCHBACK, _VAN)[rng.choice(3, p=(0.45, 0.4, 0.15))]
    sill = ring((-2.1, -0.87, 2.1, 0.87), 0.22)
    shoulder = ring((-2.1, -0.87, 2.1, 0.87), 0.78)
    waist = ring((waist_x, -0.8, 1.05, 0.8), 0.96)
    roof = ring((roof_x, -0.62, 0.3, 0.62), height)
    flank, gloss = partial(_flank, colour), plain(scaled(colour, 1.05))
    front, rear = partial(_end, colour, WHITE), partial(_end, colour, (36, 30, 190))
    faces = [
        *sides(sill, shoulder, [flank, front, flank, rear], False),
        *sides(shoulder, waist, [gloss] * 4, False),
        *sides(waist, roof, [partial(_glazing, colour, side % 2 == 0) for side in range(4)], False),
        Face(roof, gloss, False),
    ]
    for sign in (1, -1):
        hubs = upright((-1.7 * sign, -0.89 * sign), (1.7 * sign, -0.89 * sign), 0, 0.7)
        treads = upright((1.5 * sign, -0.87 * sign), (1.5 * sign, 0.87 * sign), 0, 0.3)
        faces += [Face(hubs, _wheels, False), Face(treads, _treads, False)]
    return [replace(face, corners=placed(face.corners, car)) for face in faces]


def _panel(width_m: float, colour: Colour) -> Sheet:
    sheet = Sheet(width_m, 0.56, 50).fill(colour)
    sheet.multiply(np.array([1.1, 1.0, 0.85, 0.6]).reshape(-1, 1, 1))
    return sheet


def _flank(colour: Colour) -> Sheet:
    sheet = _panel(4.2, colour)
    for x in (1.2, 2.1, 3.0):
        sheet.shade(x, 0.06, 0.02, 0.5, 0.55)
    for x in (0.75, 3.45):
        sheet.disc(x, 0.1, 0.39, BLACK)
    for x in (1.8, 2.25):
        sheet.shade(x, 0.45, 0.16, 0.04, 0.5)
    return sheet


def _end(colour: Colour, lights: Colour) -> Sheet:
    sheet = _panel(1.74, colour)
    sheet.box(0, 0, 1.74, 0.12, (44, 42, 40))
    sheet.shade(0.48, 0.36, 0.78, 0.13, 0.35 if lights == WHITE else 0.85)
    sheet.box(0.63, 0.16, 0.48, 0.12, WHITE)
    for x in (0.05, 1.33):
        sheet.box(x - 0.02, 0.34, 0.4, 0.18, BLACK)
        sheet.box(x, 0.36, 0.36, 0.14, lights)
    return sheet


def _glazing(colour: Colour, is_flank: bool) -> Sheet:
    sheet = Sheet(2, 1, 40).fill(colour)
    low, high = (0.12, 0.52) if is_flank else (0.12, 0.3)
    sheet.polygon([(low, 0.08), (2 - low, 0.08), (2 - high, 0.86), (high, 0.86)], (78, 66, 54))
    if is_flank:
        sheet.box(0.96, 0, 0.08, 1, colour)
    sheet.multiply(np.array([1.2, 0.85]).reshape(-1, 1, 1))
    return sheet


def _wheels() -> Sheet:
    sheet = Sheet(3.4, 0.7, 50)
    for x in (0.35, 3.05):
        for radius, colour in ((0.32, BLACK), (0.19, (170, 168, 166)), (0.06, (70, 70, 70))):
            sheet.disc(x, 0.32, radius, colour)
    return sheet


def _treads() -> Sheet:
    sheet = Sheet(1.74, 0.3, 30)
    for x in (0, 1.5):
        sheet.box(x, 0, 0.24, 0.3, BLACK)
    return sheet
