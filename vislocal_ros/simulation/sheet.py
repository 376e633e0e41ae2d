"""Drawing a texture, in metres from its lower left corner."""

from collections.abc import Sequence

import cv2
import numpy as np

from vislocal_ros.geometry import Floats
from vislocal_ros.simulation.looks import Colour
from vislocal_ros.simulation.town import Point

WHITE: Colour = (232, 236, 238)
BLACK: Colour = (28, 27, 26)
SNOW: Colour = (255, 255, 255)

# Strokes through points "xy" of a 3×5 grid. OpenCV's own fonts differ between its versions.
_LETTERS = {
    "A": "0003142320 0222", "B": "00041423122110 0212 0010", "C": "24140301 011020",
    "D": "00041423211000", "E": "24040020 0212", "F": "240400 0212", "G": "2414030110202212",
    "H": "0004 2024 0222", "I": "1014 0020 0424", "K": "0004 240220", "L": "040020",
    "M": "0004122420", "N": "00042024", "O": "10010314232110", "P": "0004242202",
    "R": "0004242202 1220", "S": "241403211000", "T": "0424 1410", "U": "04002024",
    "V": "041024", "W": "0400122024", "Y": "041224 1210", "Z": "04240020",
}  # fmt: skip


class Sheet:
    """Starts transparent. `pixels` [h, w, 4] are BGRA, the colours multiplied by alpha."""

    def __init__(self, width_m: float, height_m: float, pixels_per_m: float) -> None:
        self.width_m, self.height_m = width_m, height_m
        rows, columns = (max(1, round(side * pixels_per_m)) for side in (height_m, width_m))
        self._scale_x, self._scale_y = columns / width_m, rows / height_m
        self.pixels = np.zeros((rows, columns, 4), np.uint8)
        self.glow: Sheet | None = None
        """Light that the surface gives off."""

    def glowing(self) -> "Sheet":
        if self.glow is None:
            self.glow = Sheet(self.width_m, self.height_m, self._scale_x)
            self.glow.pixels = np.zeros_like(self.pixels)
        return self.glow

    def fill(self, colour: Colour) -> "Sheet":
        self.box(0, 0, self.width_m, self.height_m, colour)
        return self

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        left, top, right, bottom = self._bounds(x, y, width, height)
        cv2.rectangle(self.pixels, (left, top), (right - 1, bottom - 1), (*colour, 255), -1)

    def shade(self, x: float, y: float, width: float, height: float, gain: float) -> None:
        left, top, right, bottom = self._bounds(x, y, width, height)
        part = self.pixels[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0), :3]
        part[:] = np.minimum(part * np.float32(gain), 255)

    def line(self, points: Sequence[Point], width: float, colour: Colour) -> None:
        thickness = max(1, round(width * self._scale_x))
        path = np.array([self._fixed(point) for point in points], np.int32)
        cv2.polylines(self.pixels, [path], False, (*colour, 255), thickness, cv2.LINE_AA, 4)

    def polygon(self, points: Sequence[Point], colour: Colour) -> None:
        path = np.array([self._fixed(point) for point in points], np.int32)
        cv2.fillConvexPoly(self.pixels, path, (*colour, 255), cv2.LINE_AA, 4)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        size = round(16 * radius * self._scale_x)
        cv2.circle(self.pixels, self._fixed((x, y)), size, (*colour, 255), -1, cv2.LINE_AA, 4)

    def write(self, text: str, x: float, y: float, height: float, colour: Colour) -> None:
        """Capitals centred on (x, y), each taking 0.85 × `height` of the line."""
        for index, letter in enumerate(text):
            left = x + (index - len(text) / 2 + 0.18) * 0.85 * height
            for stroke in _LETTERS.get(letter, "").split():
                points = [
                    (left + 0.27 * height * int(column), y + height * (int(row) / 4 - 0.5))
                    for column, row in zip(stroke[::2], stroke[1::2], strict=True)
                ]
                self.line(points, height / 7, colour)

    def mottle(self, rng: np.random.Generator, cell_m: Point, strength: float) -> None:
        """Varies the brightness smoothly, over cells of this width and height."""
        cells = (int(self.height_m / cell_m[1]) + 2, int(self.width_m / cell_m[0]) + 2)
        self.multiply(1 + strength * (2 * rng.random((*cells, 1), np.float32) - 1))

    def multiply(self, gain: Floats) -> None:
        """Stretches `gain` [rows, columns, 1 or 3], from 0 to 2, over the sheet."""
        coarse = np.full((*gain.shape[:2], 4), 128, np.uint8)
        coarse[..., :3] = np.clip(gain * 128 + 0.5, 0, 255)
        fine = cv2.resize(coarse, self.pixels.shape[1::-1])
        cv2.multiply(self.pixels, fine, self.pixels, scale=1 / 128)

    def _bounds(self, x: float, y: float, width: float, height: float) -> tuple[int, int, int, int]:
        left, top = round(x * self._scale_x), round((self.height_m - y - height) * self._scale_y)
        right, bottom = (
            round((x + width) * self._scale_x),
            round((self.height_m - y) * self._scale_y),
        )
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def _fixed(self, point: Point) -> tuple[int, int]:
        """In sixteenths of a pixel."""
        x, y = point[0] * self._scale_x, (self.height_m - point[1]) * self._scale_y
        return round(16 * x - 8), round(16 * y - 8)


def scaled(colour: Colour, gain: float) -> Colour:
    blue, green, red = (min(255.0, channel * gain) for channel in colour)
    return blue, green, red


def pick(rng: np.random.Generator, palette: Sequence[Colour], spread: float = 8) -> Colour:
    """One of the palette, a little changed."""
    colour = np.array(palette[int(rng.integers(len(palette)))]) + rng.uniform(-spread, spread, 3)
    blue, green, red = np.clip(colour, 0, 255).tolist()
    return blue, green, red


def smooth_noise(rng: np.random.Generator, rows: int, columns: int, cells: int) -> Floats:
    """[rows, columns], mostly within ±1: four octaves, the coarsest `cells` across."""
    total = np.zeros((rows, columns), np.float32)
    for octave in range(4):
        across = cells * 2**octave
        coarse = 2 * rng.random((across, across), np.float32) - 1
        total += cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC) * 0.55**octave
    return total
