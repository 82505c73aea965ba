"""The schemes that this picosla has, as each describes itself in the firmware's `schemes` folder."""

import pkgutil

from picosla_fw import schemes
from picosla_fw.schemes import Option, Scheme, module_of

AUTO = "auto"
GRADED_SCHEME = "track"  # what `auto` takes for a graded reading on axes, if the board can pace it
FALLBACK_SCHEME = "adaptive"  # and what it takes otherwise
POLICY_SCHEME = "policy"  # what `--policy` takes; it cannot be chosen by name

SCHEMES: dict[str, Scheme] = {
    name: module_of(name).SCHEME for name in sorted(each.name for each in pkgutil.iter_modules(schemes.__path__))
}
LEARNING_SCHEMES = [name for name in SCHEMES if name != POLICY_SCHEME]
KERNEL_SCHEMES = [name for name, scheme in SCHEMES.items() if scheme.kernel]
OPTIONS: dict[str, Option] = {option.name: option for scheme in SCHEMES.values() for option in scheme.options}


def owners_of(option: str) -> list[str]:
    return [name for name, scheme in SCHEMES.items() if option in scheme.defaults]


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")
