"""How clusters and indicators are formed and kept."""

from pydantic import BaseModel, ConfigDict, Field, FilePath


class ClusterOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    enabled: bool = Field(
        default=True, description="Publish evidence, and stand for cluster writer."
    )
    min_score: float = Field(
        default=0.5, ge=0, le=1, description="Groups below this are not evidence."
    )
    corroboration: int = Field(
        default=2,
        ge=2,
        description="Independent pages that establish a link, or join two such clusters.",
    )
    hub_partners: int = Field(
        default=4,
        ge=2,
        le=20,
        description="Unrelated partners of one type that make an identifier a hub.",
    )
    retention_days: float = Field(
        default=365, gt=0, description="A page's evidence expires after this."
    )
    forget_secret_file: FilePath | None = Field(
        default=None, description="A secret for the forget list's hashes; the same on every worker."
    )
    takeover_seconds: float = Field(
        default=30, ge=1, le=240, description="A writer that is silent this long loses its role."
    )


class IndicatorOptions(BaseModel):
    """The forget list's secret and the time for a takeover are those of the clusters."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    enabled: bool = Field(
        default=True, description="Publish evidence, and stand for indicator writer."
    )
    retention_days: float = Field(
        default=365, gt=0, description="Expired evidence and withdrawn records stay this long."
    )
