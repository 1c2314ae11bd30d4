"""Imports made once in the warm parent, so that no child pays for them."""

import io
import os
import sys

# What a module imports only when it is used.
_COMPANIONS = {"datetime": ["_strptime"], "html": ["html.parser"], "collections": ["collections.abc"]}


def module(name: str) -> None:
    for each in (name, *_COMPANIONS.get(name, ())):
        try:
            __import__(each)
        except BaseException:  # The child that imports it meets the same error, and reports it.
            return


def everything(names: list[str]) -> None:
    """For children that can open no file: all the modules, codecs and time zones that they may want."""
    import encodings

    codecs = [f"encodings.{file[:-3]}" for file in os.listdir(encodings.__path__[0]) if file.endswith(".py")]
    for name in (*names, *codecs, "_pylong"):
        if name.partition(".")[0] in sys.stdlib_module_names:
            module(name)
    _time_zones()


def _time_zones() -> None:
    import zoneinfo

    zones = {}
    for key in zoneinfo.available_timezones():
        for folder in reversed(zoneinfo.TZPATH):
            if os.path.isfile(path := os.path.join(folder, key)):
                with open(path, "rb") as file:
                    zones[key] = file.read()

    def load_tzdata(key: str) -> io.BytesIO:
        if key not in zones:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(zones[key])

    # ZoneInfo turns to this function when it finds no file.
    vars(sys.modules["zoneinfo._common"])["load_tzdata"] = load_tzdata
    vars(zoneinfo)["available_timezones"] = lambda: set(zones)
