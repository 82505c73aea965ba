"""The errors that a user can mend. The CLI prints them as one message, without a traceback."""


class PicoslaError(Exception):
    """The message says what is wrong and, where it can, what to do."""


class InputError(PicoslaError, ValueError):
    """A bad option, argument or file."""


class BoardError(PicoslaError):
    """A board that is absent, silent, or unable to do what was asked."""


class MissingExtraError(PicoslaError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra: in the checkout, pip install ".[{extra}]"')
