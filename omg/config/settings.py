"""The types of each verb's settings. Their defaults and meanings are in `omg/conf`."""

from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from omg.component import OneOrMore, Spec, UserPath
from omg.errors import OmgError

T = TypeVar("T")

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
    force: bool


class Extracting(Choosing):
    data: Spec
    backbone: str | None
    frames_per_second: PositiveFloat | None
    max_broken: Annotated[float, Field(ge=0, le=1)]
    folds: Annotated[int, Field(ge=3)] | None
    repeats: PositiveInt
    refit: bool
    ray: str | None


class Fusing(Settings):
    fusion: Spec
    modalities: Modalities | None
    without: Modalities | None

    def ablate(self, members: Sequence[T], needs: Callable[[T], Collection[str]]) -> list[T]:
        """The members that stay: those that need none of the modalities removed."""
        present = {modality for member in members for modality in needs(member)}
        if lacking := {*(self.modalities or ()), *(self.without or ())} - present:
            known = ", ".join(sorted(present)) or "none that is known"
            raise OmgError(f"no member has the modality {min(lacking)}; they have {known}")
        allowed = set(self.modalities or present) - set(self.without or ())
        if not (kept := [member for member in members if allowed.issuperset(needs(member))]):
            raise OmgError("the ablation removes every member; keep a modality")
        if self.modalities and len(kept) == len(members):
            raise OmgError("the ablation removes no member; leave modalities= out, or name fewer")
        return kept


class TrainSettings(Extracting):
    name: str
    features: Spec
    reduction: Spec | None = None
    regressor: Spec
    layers: PositiveInt
    context: Annotated[float, Field(ge=0, lt=1)]


class Published(Settings):
    """A paper's results, shown beside a run's own on that paper's corpus."""

    corpus: str
    title: str
    header: list[str]
    rows: list[list[str]]


class RunSettings(Extracting, Fusing):
    members: list[TrainSettings]
    published: Published | None = Field(exclude=True)


class FuseSettings(Choosing, Fusing):
    targets: Annotated[list[str], OneOrMore]
    data: Spec | None = None
    runs: Names | None
    files: Paths | None
    output: UserPath | None


class OfRun(Common):
    targets: Names | None  # type: ignore[assignment]
    run: str
    trust: bool


class PredictSettings(OfRun):
    input: UserPath
    output: UserPath
    table: Paths | None
    per_second: bool | None


class AblateSettings(OfRun):
    output: UserPath | None


class ReportSettings(OfRun):
    runs: Names | None
    top: PositiveInt
    metric: Literal["ccc", "pcc", "mse"]
    output: UserPath


class FacesSettings(OfRun):
    input: UserPath | None
    clips: Annotated[int, Field(ge=1, le=500)]
    output: UserPath


class ExportSettings(OfRun):
    output: UserPath
    weights: bool


class CacheSettings(Common):
    unused_days: NonNegativeFloat | None
    keep_gb: NonNegativeFloat | None


class CompareSettings(Common):
    targets: Annotated[list[str], OneOrMore]
    runs: Annotated[list[str], OneOrMore, Field(min_length=2, max_length=2)]


class ScoreSettings(Common):
    truth: UserPath
    predictions: UserPath


class UiSettings(Settings):
    port: Annotated[int, Field(ge=1, le=65535)]
