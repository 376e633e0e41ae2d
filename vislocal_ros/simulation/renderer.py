"""The town as a camera sees it."""

import zlib
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from vislocal_ros.errors import InputError
from vislocal_ros.geometry import Pose
from vislocal_ros.simulation.buildings import building_faces
from vislocal_ros.simulation.camera import Pinhole
from vislocal_ros.simulation.cars import car_faces
from vislocal_ros.simulation.faces import Face, ring
from vislocal_ros.simulation.furniture import furniture_faces
from vislocal_ros.simulation.ground import EXTENT, paint_ground
from vislocal_ros.simulation.lighting import Lighting
from vislocal_ros.simulation.looks import LOOKS
from vislocal_ros.simulation.raster import Canvas, Rasterizer
from vislocal_ros.simulation.town import Town
from vislocal_ros.sources.frame import Image

_NOISE_MARGIN = 128  # each frame cuts its noise from another place in one larger field


@dataclass(frozen=True)
class View:
    image: Image
    stable: NDArray[np.bool_]
    """[h, w]: buildings, poles, signs and fences; not ground, sky, trees or cars."""


class Renderer:
    """One visit to the town, in one of `LOOKS`. A view depends on its pose alone."""

    def __init__(
        self, town: Town, look: str, visit: int = 0, size: tuple[int, int] = (640, 480)
    ) -> None:
        if look not in LOOKS:
            raise InputError(f"There is no look '{look}'. Use one of: {', '.join(LOOKS)}.")
        self.camera = Pinhole(*size)
        self._look = LOOKS[look]
        self._lighting = Lighting(town, self._look, visit)
        ground = partial(paint_ground, town, self._look, visit, self._lighting.towards_sun)
        faces = [Face(ring(EXTENT, 0), ground, stable=False), *furniture_faces(town, self._look)]
        for building in town.buildings:
            faces += building_faces(building, self._look, visit)
        for car in town.cars(visit):
            faces += car_faces(car)
        self._rasterizer = Rasterizer(faces, self._lighting.texture)
        field = (size[1] + _NOISE_MARGIN, size[0] + _NOISE_MARGIN, 3)
        noise = town.random("sensor", visit).standard_normal(field, np.float32)
        self._noise = np.rint(self._look.noise * noise).astype(np.int16)

    def render(self, pose: Pose) -> View:
        """`pose` is the camera's, with x along its optical axis."""
        pixel_from_ray = self.camera.pixel_from_ray(pose)
        sky = self._lighting.sky(self.camera, pixel_from_ray)
        canvas = self._rasterizer.draw(sky, pose.as_array()[:3], pixel_from_ray)
        return View(self._expose(self._through_haze(canvas), pose), canvas.stable > 0)

    def _through_haze(self, canvas: Canvas) -> Image:
        depth = 1 / np.maximum(canvas.nearness, np.float32(1e-3))
        clear = np.where(canvas.nearness > 0, np.exp(depth / -self._look.haze_m), np.float32(1))
        clear = cv2.blur(clear, (3, 3))
        haze = np.empty((*depth.shape, 3), np.uint8)
        cv2.rectangle(haze, (0, 0), depth.shape[::-1], self._look.horizon, -1)
        colour = cv2.cvtColor(canvas.colour, cv2.COLOR_BGRA2BGR)
        return np.asarray(cv2.blendLinear(colour, haze, clear, 1 - clear), np.uint8)

    def _expose(self, scene: Image, pose: Pose) -> Image:
        """Adds the lens's softness and glare, and the sensor's noise."""
        width, height = self.camera.width, self.camera.height
        image = cv2.GaussianBlur(scene, (3, 3), 0.5)
        if self._look.lamps:
            small = cv2.resize(
                image, (160, 160 * height // width + 1), interpolation=cv2.INTER_AREA
            )
            glare = cv2.GaussianBlur(cv2.threshold(small, 150, 0, cv2.THRESH_TOZERO)[1], (0, 0), 3)
            image = cv2.addWeighted(image, 1, cv2.resize(glare, (width, height)), 0.4, 0)
        millimetres = np.rint(1000 * pose.as_array()).astype("<i8")
        top, left = divmod(zlib.crc32(millimetres.tobytes()) % _NOISE_MARGIN**2, _NOISE_MARGIN)
        noise = self._noise[top : top + height, left : left + width]
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), np.uint8)
