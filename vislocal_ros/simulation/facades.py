"""The walls of a building: material, windows, doors and shop fronts."""

import numpy as np

from vislocal_ros.simulation.looks import Colour, Look
from vislocal_ros.simulation.sheet import BLACK, SNOW, WHITE, Sheet, pick, scaled
from vislocal_ros.simulation.town import Building

ACCENTS = [(60, 84, 36), (44, 40, 140), (112, 66, 30), (40, 58, 88), (48, 44, 42), (116, 112, 40)]
_BRICK = [(70, 88, 160), (66, 80, 128), (92, 124, 186), (128, 166, 196), (84, 88, 104)]
_STONE = [(168, 190, 204), (170, 174, 176), (140, 168, 192)]
_PLASTER = [
    (190, 220, 234), (130, 194, 228), (168, 178, 222), (208, 194, 170), (172, 196, 174),
    (222, 226, 228), (116, 150, 212),
]  # fmt: skip
# Palette, height of a course, length of a block, and the contrast between blocks.
_MATERIALS = [
    (_BRICK, 0.125, 0.31, 0.13),
    (_STONE, 0.44, 0.9, 0.07),
    (_PLASTER, 0.0, 0.0, 0.0),
    (_PLASTER, 0.22, 5.0, 0.03),
]
_INDOOR_LIGHT = [(110, 196, 250), (150, 218, 250), (70, 150, 226), (226, 214, 186)]
_TRADES = (
    "BAKERY BOOKS CAFE HOTEL MARKET PIZZA FLOWERS BANK MUSIC TAILOR CYCLES DELI TOYS OPTIK "
    "GALLERY BARBER TEA WINE SHOES POST CINEMA BISTRO TOOLS FRUIT"
)
_PIXELS_PER_M = 32


class Facade:
    """One wall. Its style comes from the building's seed, its lit windows from the visit."""

    def __init__(self, building: Building, side: int, look: Look, visit: int) -> None:
        west, south, east, north = building.footprint
        self._width = north - south if side % 2 else east - west
        self._building, self._side, self._look, self._visit = building, side, look, visit

        style = np.random.default_rng(building.seed)
        palette, *self._masonry = _MATERIALS[style.choice(4, p=(0.36, 0.16, 0.36, 0.12))]
        self._wall = pick(style, palette)
        self.trim = pick(style, [WHITE, WHITE, _STONE[0]], 4)
        self._accent = pick(style, ACCENTS, 14)
        self._window_m = style.uniform(0.9, 1.5), style.uniform(1.35, 1.9)
        self._bays = max(2, int(self._width / (self._window_m[0] + style.uniform(0.9, 1.5))))
        self._panes = int(style.integers(1, 4)), int(style.integers(1, 4))
        self._ornament = style.choice(["none", "shutters", "arch", "pediment", "balcony", "lintel"])
        self._has_bands, self._has_quoins = style.random(2) < (0.5, 0.3)
        self.has_shop = building.fronts[side] and not building.has_garden and style.random() < 0.7

    def paint(self) -> Sheet:
        self._rng = np.random.default_rng([self._building.seed, self._side, 1])
        self._occupancy = np.random.default_rng([self._building.seed, self._side, 2, self._visit])
        sheet = Sheet(self._width, self._building.height_m, _PIXELS_PER_M).fill(self._wall)
        self._lay_wall(sheet)
        bay = (self._width - 0.8) / self._bays
        door = self._rng.integers(self._bays) if self._building.fronts[self._side] else -1
        for index in range(self._bays):
            x = 0.4 + (index + 0.5) * bay
            for storey in range(1 if self.has_shop or index == door else 0, self._building.storeys):
                self._window(sheet, x, 1.5 + 3.0 * storey if storey else 1.1)
            if index == door and not self.has_shop:
                self._door(sheet, x)
        if self.has_shop:
            self._shop(sheet)
        sheet.mottle(self._rng, (0.35, 3.0), 0.035)
        sheet.mottle(self._rng, (0.07, 0.07), 0.03)
        return sheet

    def _lay_wall(self, sheet: Sheet) -> None:
        course, block, contrast = self._masonry
        width, height = sheet.width_m, sheet.height_m
        if course:
            rows, columns = sheet.pixels.shape[:2]
            row, in_row = np.divmod(np.arange(rows)[:, None], round(course * _PIXELS_PER_M))
            length = round(block * _PIXELS_PER_M)
            column, in_column = np.divmod(np.arange(columns) + row % 2 * (length // 2), length)
            tones = self._rng.uniform(1 - contrast, 1 + contrast, (rows, column.max() + 1))
            sheet.multiply(np.where(in_row * in_column, tones[row, column], 0.84)[..., None])
        sheet.mottle(self._rng, (1.7, 1.3), 0.06)
        sheet.shade(0, 0, width, 0.65, 0.68)
        if self._has_bands:
            for storey in range(1, self._building.storeys):
                self._ledge(sheet, 0, 0.85 + 3.0 * storey, width, 0.16)
        if self._has_quoins:
            for index, y in enumerate(np.arange(0.65, height, 0.45)):
                length_m = 0.35 + 0.2 * (index % 2)
                sheet.box(0, y, length_m, 0.41, self.trim)
                sheet.box(width - length_m, y, length_m, 0.41, self.trim)
        pipe = 0.15 if self._rng.random() < 0.5 else width - 0.25
        sheet.box(pipe, 0, 0.1, height, (82, 80, 78))
        sheet.shade(0, height - 0.5, width, 0.5, 0.75)

    def _ledge(self, sheet: Sheet, x: float, y: float, width: float, height: float) -> None:
        sheet.shade(x, y - 0.09, width, 0.09, 0.62)
        sheet.box(x, y, width, height, self.trim)
        if self._look.snow:
            sheet.box(x, y + height, width, 0.1, SNOW)

    def _glass(self, sheet: Sheet, x: float, y: float, width: float, height: float) -> None:
        tone = scaled((84, 70, 56), self._rng.uniform(0.55, 1.3))
        for step in range(6):  # the sky's reflection grows towards the top
            sheet.box(x, y + height * step / 6, width, height / 6, scaled(tone, 0.8 + 0.13 * step))

    def _light(self, chance: float) -> Colour | None:
        colour = scaled(pick(self._occupancy, _INDOOR_LIGHT), self._occupancy.uniform(0.5, 1))
        return colour if self._occupancy.random() < chance and self._look.lamps else None

    def _window(self, sheet: Sheet, centre: float, y: float) -> None:
        width, height = self._window_m
        x, top = centre - width / 2, y + height
        if self._ornament == "arch":
            sheet.disc(centre, top - 0.1, width / 2 + 0.1, self.trim)
            sheet.disc(centre, top - 0.1, width / 2 - 0.04, (104, 86, 68))
        elif self._ornament == "pediment":
            peak = [(x - 0.2, top + 0.2), (x + width + 0.2, top + 0.2), (centre, top + 0.55)]
            sheet.polygon(peak, self.trim)
        elif self._ornament == "lintel":
            self._ledge(sheet, x - 0.18, top + 0.15, width + 0.36, 0.2)
        elif self._ornament == "shutters":
            for left in (x - 0.48, x + width + 0.1):
                sheet.box(left, y, 0.38, height, self._accent)
                for slat in np.arange(y + 0.1, top - 0.1, 0.125):
                    sheet.shade(left + 0.05, slat, 0.28, 0.04, 0.7)
        sheet.box(x - 0.08, y - 0.05, width + 0.16, height + 0.13, self.trim)
        self._glass(sheet, x, y, width, height)
        if light := self._light(0.38):
            sheet.glowing().box(x, y, width, height, light)

        cloth, share = pick(self._rng, _PLASTER), self._rng.uniform(0.15, 0.35)
        curtains = [
            (x, y, width * share, height),
            (x + width * (1 - share), y, width * share, height),
        ]
        blind = [(x, top - 2 * share * height, width, 2 * share * height)]
        for part in (curtains, blind, [], [])[self._rng.integers(4)]:
            sheet.box(*part, scaled(cloth, 0.72))
            if light:
                sheet.glowing().shade(*part, 0.65)
        sheet.shade(x, top - 0.12, width, 0.12, 0.55)
        sheet.shade(x, y, 0.07, height, 0.6)
        columns, rows = self._panes
        bars = [(x + width * i / columns - 0.03, y, 0.06, height) for i in range(1, columns)]
        bars += [(x, y + height * (i / rows) ** 0.7, width, 0.05) for i in range(1, rows)]
        for bar in bars:
            sheet.box(*bar, self.trim)
            if light:
                sheet.glowing().box(*bar, (0, 0, 0))
        self._ledge(sheet, x - 0.16, y - 0.13, width + 0.32, 0.1)
        if self._ornament == "balcony":
            sheet.box(x - 0.2, y + 0.6, width + 0.4, 0.05, BLACK)
            for rail in np.arange(x - 0.2, x + width + 0.2, 0.125):
                sheet.box(rail, y - 0.05, 0.03, 0.65, BLACK)

    def _door(self, sheet: Sheet, centre: float) -> None:
        sheet.box(centre - 0.7, 0, 1.4, 2.9, self.trim)
        sheet.box(centre - 0.52, 0.18, 1.04, 2.1, scaled(self._accent, 1.15))
        self._glass(sheet, centre - 0.52, 2.36, 1.04, 0.4)
        for x in (centre - 0.4, centre + 0.07):
            sheet.shade(x, 0.4, 0.33, 0.6, 0.72)
            sheet.shade(x, 1.2, 0.33, 0.9, 0.72)
        sheet.disc(centre + 0.42, 1.1, 0.04, (110, 190, 215))
        self._ledge(sheet, centre - 0.85, 2.9, 1.7, 0.14)
        if light := self._light(0.6):
            sheet.glowing().box(centre - 0.52, 2.36, 1.04, 0.4, light)

    def _shop(self, sheet: Sheet) -> None:
        rng, span = self._rng, self._width - 1.0
        paint = pick(rng, ACCENTS, 16)
        sheet.box(0.5, 0, span, 3.8, paint)
        count = max(3, int(span / rng.uniform(1.7, 2.8)))
        bay, door, light = (span - 0.2) / count, rng.integers(count), self._light(0.55)
        for index in range(count):
            x, width = 0.7 + index * bay, bay - 0.2
            if index == door:
                self._door(sheet, x + width / 2)
                continue
            self._glass(sheet, x, 0.65, width, 2.1)
            sheet.shade(x, 0.15, width, 0.35, 0.75)
            if light:
                sheet.glowing().box(x, 0.65, width, 2.1, scaled(light, 0.85))
            for shelf in (0.7, 1.3, 1.9)[: rng.integers(1, 4)]:
                sheet.box(x, shelf - 0.04, width, 0.04, (130, 140, 150))
                for left in np.arange(x + 0.08, x + width - 0.3, 0.3):
                    goods = (left, shelf, rng.uniform(0.1, 0.26), rng.uniform(0.1, 0.45))
                    colour = scaled(pick(rng, _PLASTER + ACCENTS, 30), 0.8)
                    sheet.box(*goods, colour)
                    if light:
                        sheet.glowing().box(*goods, scaled(colour, 0.6))
        name = str(rng.choice(_TRADES.split()))
        board, ink = (paint, WHITE) if rng.random() < 0.65 else (self.trim, paint)
        sheet.box(0.6, 3.05, span - 0.2, 0.72, board)
        lettering = (name, self._width * rng.uniform(0.42, 0.58), 3.42, 0.46)
        sheet.write(*lettering, ink)
        if light:
            sheet.glowing().write(*lettering, light)
        self._ledge(sheet, 0.4, 3.85, span + 0.2, 0.1)
