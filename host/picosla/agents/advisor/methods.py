"""A method is a scheme with its options, written as on the command line: "lri --alpha 0.88 --addie-clocks 4096"."""

from typing import Any

from picosla.errors import InputError
from picosla.runs.options import check_scheme_options
from picosla.runs.settings import Settings
from picosla.schemes import SCHEMES

# The methods in the starter: each scheme's defaults, and the most often best of 53 candidates, chosen greedily.
# With 4,096 clocks, as many as the ADDIE has counts, the step sizes are simply 1 − α and 1 − β.
PORTFOLIO = (
    "adaptive",
    "lrp",
    "lrp --alpha 0.2 --addie-clocks 4096 --beta 0.8",
    "lrp --alpha 0.2 --addie-clocks 4096 --beta 0.952",
    "lrp --alpha 0.5 --addie-clocks 4096 --beta 0.9925",
    "lrp --alpha 0.75 --addie-clocks 4096 --beta 0.99625",
    "lrp --alpha 0.88 --addie-clocks 4096 --beta 0.9928",
    "lrp --alpha 0.88 --addie-clocks 4096 --beta 0.9982",
    "lrp --alpha 0.975 --addie-clocks 4096 --beta 0.9996",
    "lri",
    "lri --alpha 0.75 --addie-clocks 4096",
    "lri --alpha 0.88 --addie-clocks 4096",
    "lri --alpha 0.975 --addie-clocks 4096",
    "lri --alpha 0.993 --addie-clocks 4096",
    "pursuit",
    "pursuit --learning-rate 0.005",
    "pursuit --learning-rate 0.05",
    "pursuit --learning-rate 0.12",
    "pursuit --learning-rate 0.3",
    "pursuit --learning-rate 0.3 --discretised",
)


def revision_of(method: str) -> int:
    """The current revision of the method's scheme, or 0 if there is no such scheme."""
    scheme = method.partition(" ")[0]
    return SCHEMES[scheme].revision if scheme in SCHEMES else 0


def method_of(settings: Settings) -> str:
    """Options at their defaults are left out, so that a method has one name."""
    words = [settings.scheme]
    for name, default in SCHEMES[settings.scheme].defaults.items():
        value = settings.options.get(name)
        if value != default:
            words += ["--" + name.replace("_", "-"), *([] if value is True else [f"{value:g}"])]
    return " ".join(words)


def with_method(settings: Settings, method: str) -> Settings:
    """Refuses anything but a scheme and its own options, since a method may come from a peer."""
    scheme, *flags = method.split(" --")
    options: dict[str, Any] = {}
    for flag in flags:
        name, _, value = flag.partition(" ")
        try:
            options[name.replace("-", "_")] = float(value) if value else True
        except ValueError:
            raise InputError(f"cannot read the method {method!r}") from None
    return settings.with_scheme(scheme, check_scheme_options(scheme, options))
