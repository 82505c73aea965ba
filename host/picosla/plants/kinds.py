"""`picosla plant --new`: a commented plant file for each worked example, and a model to rehearse it on."""

from pathlib import Path

from picosla.errors import InputError
from picosla.files import check_output, replacing

KINDS = ("antenna", "solar", "fibre", "scan", "radio", "telephone")
_OTHER_NAMES = {"tuner": "antenna", "charger": "solar", "aligner": "fibre", "fiber": "fibre"}
_FOLDER = Path(__file__).with_name("templates")


def write_kind(name: str, output: Path | None, *, force: bool) -> tuple[Path, Path]:
    """Returns the paths of the plant file and of its model."""
    kind = _OTHER_NAMES.get(name.lower(), name.lower())
    if kind not in KINDS:
        raise InputError(f"there is no kind of plant {name!r}; there are {', '.join(KINDS)}")
    path = check_output(output or f"{name.lower()}.toml", force=force, suffixes=[".toml"])
    model = check_output(path.with_name(f"{path.stem}_model.py"), force=force)
    quoted = model.name.replace("\\", "\\\\").replace('"', '\\"')
    for written, template in ((path, f"{kind}.toml"), (model, f"{kind}_model.py.txt")):
        text = (_FOLDER / template).read_text(encoding="utf-8").replace(f'"{kind}_model.py"', f'"{quoted}"')
        with replacing(written) as draft:
            draft.write_text(text, encoding="utf-8")
    return path, model
