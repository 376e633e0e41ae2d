"""Trees, lamp posts, signs and fences, all made of cut-out cards fixed in the world."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from vislocal_ros.simulation.faces import Face, Paint, placed, upright
from vislocal_ros.simulation.looks import Look
from vislocal_ros.simulation.sheet import BLACK, SNOW, WHITE, Sheet, pick, scaled
from vislocal_ros.simulation.town import Fence, Point, Spot, Town

LAMP_HEIGHT_M = 4.6
_IRON = (52, 56, 48)
_BARK = (50, 62, 76)
_FOLIAGE = [(48, 128, 84), (44, 138, 112), (58, 116, 66)]


def furniture_faces(town: Town, look: Look) -> list[Face]:
    faces = [_fence(fence, look.snow) for fence in town.fences]
    for tree in town.trees:
        scale = np.random.default_rng(tree.seed).uniform(0.8, 1.15)
        paints = [partial(_tree, tree.seed % 3, card, look.snow) for card in range(3)]
        faces += _crossed(tree, 6 * scale, 8 * scale, paints, stable=False)
    for lamp in town.lamps:
        faces += _crossed(lamp, 0.8, 5.2, [partial(_lamp, look.lamps)] * 2, stable=True)
    for sign in town.signs:
        faces += _crossed(sign, 0.8, 3.0, [partial(_sign, None)] * 2, stable=True)
        # Two plates, one on each side of the pole, so that neither reads mirrored.
        plate = upright((-0.05, 0.4), (-0.05, -0.4), 2.2, 3.0)
        for turn in (0, np.pi):
            faces.append(Face(placed(plate, sign, turn), partial(_sign, sign.seed % 4), True))
    return faces


def _crossed(
    spot: Spot, width_m: float, height_m: float, paints: Sequence[Paint], stable: bool
) -> list[Face]:
    card = upright((-width_m / 2, 0), (width_m / 2, 0), 0, height_m)
    return [
        Face(placed(card, spot, np.pi * (index + 0.5) / len(paints)), paint, stable, is_card=True)
        for index, paint in enumerate(paints)
    ]


@lru_cache(maxsize=18)
def _tree(species: int, card: int, bare: bool) -> Sheet:
    rng = np.random.default_rng([species, card])
    sheet = Sheet(6, 8, 44)
    tips: list[Point] = []

    def branch(start: Point, angle: float, length: float, depth: int) -> None:
        end = (start[0] + length * np.sin(angle), start[1] + length * np.cos(angle))
        sheet.line([start, end], 0.17 * 0.6**depth, _BARK)
        if depth in (1, 2, 3):
            tips.append(end)
        if depth < 4:
            for turn in (-0.55, 0.55, 0)[: 3 if depth < 2 else rng.integers(2, 4)]:
                bend = 0.85 * angle + turn + rng.uniform(-0.25, 0.25)
                branch(end, bend, length * rng.uniform(0.55, 0.8), depth + 1)

    sheet.polygon([(2.83, 0), (3.17, 0), (3.1, 2.9), (2.9, 2.9)], _BARK)
    for height, angle, length in ((2.5, -0.6, 1.15), (2.7, 0.6, 1.15), (2.8, 0, 1.8)):
        branch((3, height), angle, length, 0)
    if not bare:
        for index in rng.permutation(len(tips)):
            (x, y), tone = tips[index], rng.uniform(0.8, 1.15)
            for right, up, size, jitter in np.clip(rng.normal(0, 1, (36, 4)), -2, 2).tolist():
                gain = tone * (0.85 + 0.08 * (y - 5) + 0.15 * up + 0.08 * jitter)
                colour = scaled(_FOLIAGE[species], gain)
                sheet.disc(x + 0.26 * right, y + 0.24 * up, 0.06 + 0.015 * size, colour)
    sheet.mottle(rng, (0.06, 0.12), 0.16)
    return sheet


def _lamp(lit: bool) -> Sheet:
    sheet, z = Sheet(0.8, 5.2, 50), LAMP_HEIGHT_M
    sheet.box(0.34, 0, 0.12, z, _IRON)
    sheet.box(0.3, 0, 0.2, 0.9, _IRON)
    sheet.box(0.28, 0.9, 0.24, 0.06, _IRON)
    lantern = [(0.28, z - 0.2), (0.52, z - 0.2), (0.62, z + 0.25), (0.18, z + 0.25)]
    sheet.polygon(lantern, (205, 218, 220))
    sheet.polygon([(0.1, z + 0.25), (0.7, z + 0.25), (0.4, z + 0.52)], _IRON)
    if lit:
        sheet.glowing().polygon(lantern, (215, 245, 255))
    return sheet


def _sign(kind: int | None) -> Sheet:
    """A plate, or with no kind the pole."""
    if kind is None:
        pole = Sheet(0.8, 3.0, 50)
        pole.box(0.36, 0, 0.08, 2.7, (132, 130, 128))
        return pole
    sheet, red, blue = Sheet(0.8, 0.8, 80), (44, 40, 205), (176, 92, 24)
    if kind == 0:
        sheet.box(0.1, 0.1, 0.6, 0.6, blue)
        sheet.write("P", 0.4, 0.4, 0.38, WHITE)
    elif kind == 1:
        sheet.disc(0.4, 0.4, 0.33, red)
        sheet.box(0.16, 0.34, 0.48, 0.12, WHITE)
    elif kind == 2:
        sheet.polygon([(0.03, 0.08), (0.77, 0.08), (0.4, 0.74)], red)
        sheet.polygon([(0.18, 0.17), (0.62, 0.17), (0.4, 0.56)], WHITE)
        sheet.box(0.38, 0.22, 0.04, 0.2, BLACK)
    else:
        sheet.disc(0.4, 0.4, 0.33, blue)
        sheet.box(0.36, 0.17, 0.08, 0.3, WHITE)
        sheet.polygon([(0.25, 0.44), (0.55, 0.44), (0.4, 0.65)], WHITE)
    return sheet


def _fence(fence: Fence, snow: bool) -> Face:
    length = float(np.linalg.norm(np.subtract(fence.end, fence.start)))

    def paint() -> Sheet:
        rng, sheet = np.random.default_rng(fence.seed), Sheet(length, 1.4, 50)
        wooden = rng.random() < 0.4
        colour = pick(rng, [WHITE, (70, 104, 140)]) if wooden else _IRON
        masonry = (120, 134, 150)
        for y in (0.4, 0.95):
            sheet.box(0, y, length, 0.05, scaled(colour, 0.85))
        for x in np.arange(0, length, 0.16):
            sheet.box(x, 0, 0.1 if wooden else 0.04, 1.12, colour)
        sheet.box(0, 0, length, 0.28, SNOW if snow else masonry)
        for x in np.linspace(0, length - 0.3, round(length / 2.6) + 1):
            sheet.box(x, 0, 0.3, 1.28, masonry)
            sheet.box(x - 0.03, 1.28, 0.36, 0.08, SNOW if snow else scaled(masonry, 1.3))
        sheet.mottle(rng, (0.12, 0.08), 0.12)
        return sheet

    return Face(upright(fence.start, fence.end, 0, 1.4), paint, True, is_card=True)
