"""Failures that are the input's fault rather than the program's."""

import re


class OmgError(Exception):
    """Something the user can put right. The message is one line: the cause, then the fix."""


class MissingExtraError(OmgError):
    def __init__(self, what: str, extra: str) -> None:
        super().__init__(what, extra)

    def __str__(self) -> str:
        what, extra = self.args
        return f"{what} is an extra; in omg's source folder, run: pip install '.[{extra}]'"


class UntrainableError(OmgError):
    """Too few clips have what a model needs. An experiment goes on without that member."""


class BrokenMediaError(Exception):
    """A clip cannot be read. This costs that clip, not the job."""


class AbsentModalityError(Exception):
    """A readable clip holds nothing for one extractor: no face, no picture or no sound."""


def without_credentials(text: str) -> str:
    """For any text that may hold the address of a store."""
    return re.sub(
        r"(?i)(password|token|secret|pwd)=[^&;\s]+", r"\1=", re.sub(r"://\S*@", "://", text)
    )
