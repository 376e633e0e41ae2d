"""The errors that a user can mend. Each message names the cause and the remedy."""


class VislocalError(Exception):
    """Root of the family. The command line prints the message and exits with 2."""


class InputError(VislocalError):
    """A source, pose file, option or output path cannot be used."""


class ImageError(InputError):
    """One image cannot be used. A run over many images names it and goes on."""


class ConfigError(VislocalError):
    """A setting is unknown or out of range."""


class MapError(VislocalError):
    """A map is missing, damaged or of a newer format."""


class NetworkError(VislocalError):
    """A network's weights cannot be had, or no engine can run it."""
