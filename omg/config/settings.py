"""The types of each verb's settings. Their defaults and meanings are in `omg/conf`."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat

from omg.component import OneOrMore, Spec, UserPath
from omg.errors import OmgError

Modality = Literal["face", "frame", "motion", "audio", "text", "table"]
Modalities = Annotated[list[Modality], OneOrMore, Field(min_length=1)]
Paths = Annotated[list[UserPath], OneOrMore, Field(min_length=1)]
Names = Annotated[
    list[str], OneOrMore, Field(min_length=1), AfterValidator(lambda n: list(dict.fromkeys(n)))
]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Common(Settings):
    targets: Names
    seed: Annotated[int, Field(ge=0)]
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    cache_dir: UserPath


class Choosing(Common):
    metric: Literal["ccc", "pcc", "mse"] | None


class Extracting(Choosing):
    data: Spec
    backbone: str | None
    frames_per_second: PositiveFloat | None
    max_broken: Annotated[float, Field(ge=0, le=1)]


class Fusing(Settings):
    fusion: Spec
    modalities: Modalities | None
    without: Modalities | None

    def ablate(self, present: Collection[str | None]) -> set[str | None]:
        """Which of the members' modalities stay."""
        if lacking := {*(self.modalities or ()), *(self.without or ())} - set(present):
            known = ", ".join(sorted({m for m in present if m})) or "none that is known"
            raise OmgError(f"no member has the modality {min(lacking)}; they have {known}")
        kept: set[str | None] = set(self.modalities or present) - set(self.without or ())
        if not kept:
            raise OmgError("the ablation removes every member; keep a modality")
        if self.modalities and kept == set(present):
            raise OmgError("the ablation removes no member; leave modalities= out, or name fewer")
        return kept


class TrainSettings(Extracting):
    name: str
    features: Spec
    reduction: Spec | None = None
    regressor: Spec


class RunSettings(Extracting, Fusing):
    members: list[TrainSettings]


class FuseSettings(Choosing, Fusing):
    data: Spec | None = None
    runs: Names | None
    files: Paths | None
    output: UserPath | None


class PredictSettings(Common):
    targets: Names | None  # type: ignore[assignment]
    run: str
    input: UserPath
    output: UserPath
    table: Paths | None
    per_second: bool | None
    trust: bool


class ScoreSettings(Common):
    truth: UserPath
    predictions: UserPath


class UiSettings(Settings):
    port: Annotated[int, Field(ge=1, le=65535)]
