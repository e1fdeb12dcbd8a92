"""How parameters become flags."""

from typing import Annotated, TypeVar

import tyro

Config = TypeVar("Config")
Flags = Annotated[Config, tyro.conf.arg(name=""), tyro.conf.OmitArgPrefixes]
"""Every field of a config, nested ones too, is a flag by its own name."""
Switch = tyro.conf.FlagCreatePairsOff[bool]
