"""The front camera: from an image to an `Observation`."""

import logging
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from vislocal_ros.config import Config
from vislocal_ros.maps.map import Map
from vislocal_ros.observation import Observation
from vislocal_ros.place.extractor import Extractor
from vislocal_ros.place.search import Search
from vislocal_ros.runtime.backbone import resized
from vislocal_ros.sources.frame import Image

log = logging.getLogger(__name__)

_LEAST_CONTRAST = 1.5
"""Standard deviation in grey levels, below which an image shows nothing."""


class PlaceRecognizer:
    """Remembers its last views, so one instance serves one camera, from one thread at a time."""

    def __init__(self, map: Map, config: Config) -> None:
        front = map.manifest.front
        self._extractor = Extractor(map.read(front.network), front.input_size, config.runtime)
        self._search = Search(map, config.place, config.runtime.threads)
        self._taught_size = front.image_size
        self._thread_pools = ThreadpoolController()
        self._check_shape = lru_cache(maxsize=8)(self._warn_of_another_shape)
        self.engine_name = self._extractor.engine.name
        self._extractor(np.zeros((*front.input_size, 3), np.uint8))  # The first run is slow.

    def observe(self, image: Image, stamp: float) -> Observation:
        self._check_shape(*image.shape[:2])
        small = resized(image, self._extractor.size)
        blank = bool(small[::3, ::3, 1].std() < _LEAST_CONTRAST)
        features = self._extractor(small)
        # The products are small, and the threads of BLAS would fight the engine's for the cores.
        with self._thread_pools.limit(limits=1):
            return self._search.observe(features, stamp, blank=blank)

    def forget(self) -> None:
        """The next image is judged alone."""
        self._search.forget()

    def _warn_of_another_shape(self, height: int, width: int) -> None:
        taught_height, taught_width = self._taught_size
        if not 0.9 < (width / height) / (taught_width / taught_height) < 1.1:
            log.warning(
                "The images' aspect ratio is %.2f. They are stretched to fit the taught %d×%d.",
                *(width / height, taught_width, taught_height),
            )
