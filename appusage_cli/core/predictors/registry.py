"""The methods by name. Each is imported only when it is used."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from appusage_cli.core.util.errors import SettingError, unknown

if TYPE_CHECKING:
    from appusage_cli.core.predictors.protocol import Predictor

METHODS = {
    "gfp": "thesis.gfp:GFP",
    "tfp": "thesis.tfp:TFP",
    "pp": "thesis.pp:PP",
    "aup-np": "thesis.aup_np:AUP_NP",
    "aup-ap": "thesis.aup_ap:AUP_AP",
    "habit": "learned.habit:HABIT",
    "rup": "recency.rup:RUP",
    "frecency": "recency.frecency:FRECENCY",
    "markov": "recency.markov:MARKOV",
    "blend": "learned.blend:BLEND",
}


def check_method(name: str) -> None:
    if name not in METHODS:
        raise SettingError(unknown("method", name, METHODS))


def predictor(name: str) -> Predictor:
    module, attribute = METHODS[name].split(":")
    return getattr(import_module(f"{__package__}.{module}"), attribute)
