"""Light and weather. Colours are blue, green, red."""

from dataclasses import dataclass

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Look:
    ambient: Colour
    """Gain on every surface."""
    sun: Colour
    """Further gain on a surface that faces the sun."""
    zenith: Colour
    horizon: Colour
    """Also the colour of the haze."""
    cloud: Colour
    haze_m: float
    """Distance at which haze leaves 1/e of the contrast."""
    noise: float
    """Standard deviation of the sensor's noise, in grey levels."""
    lamps: bool = False
    snow: bool = False


LOOKS = {
    "day": Look(
        ambient=(0.80, 0.74, 0.70),
        sun=(0.28, 0.42, 0.52),
        zenith=(214, 140, 72),
        horizon=(240, 220, 196),
        cloud=(250, 250, 252),
        haze_m=500,
        noise=1.0,
    ),
    "night": Look(
        ambient=(0.17, 0.125, 0.11),
        sun=(0, 0, 0),
        zenith=(20, 9, 5),
        horizon=(38, 26, 24),
        cloud=(36, 28, 28),
        haze_m=300,
        noise=5.0,
        lamps=True,
    ),
    "winter": Look(
        ambient=(0.90, 0.84, 0.80),
        sun=(0, 0, 0),
        zenith=(200, 192, 186),
        horizon=(220, 215, 211),
        cloud=(218, 214, 212),
        haze_m=65,
        noise=2.0,
        snow=True,
    ),
}
