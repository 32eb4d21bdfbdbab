"""Failures that are the input's fault rather than the program's."""


class OmgError(Exception):
    """Something the user can put right. The message is one line: the cause, then the fix."""


class UntrainableError(OmgError):
    """Too few clips have what a model needs. An experiment goes on without that member."""


class BrokenMediaError(Exception):
    """A clip cannot be read. This costs that clip, not the job."""


class AbsentModalityError(Exception):
    """A readable clip holds nothing for one extractor: no face, no picture or no sound."""
