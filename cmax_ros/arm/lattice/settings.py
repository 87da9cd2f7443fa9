"""The parameters of the thesis's agents on an arm."""

from pydantic import BaseModel, ConfigDict, Field


class LatticeSettings(BaseModel):
    """The defaults come from `cmax bench sweep`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    step: float = Field(default=1.0, ge=0.05, le=1.5, description="Size of a cell, rad")
    expansions: int = Field(default=5000, ge=1, le=200_000, description="K, for each search")
    delta: float = Field(
        default=3.0, ge=0.0, le=20.0, description="δ: a sphere's Manhattan radius, rad"
    )
    cautious_price: float = Field(
        default=100.0, gt=0.0, description="CMAX's cost factor at the centre of a sphere"
    )
    optimistic_price: float = Field(
        default=2.0, ge=0.0, description="CMAX++'s cost factor at the centre of a sphere"
    )
    beta: float = Field(default=4.0, ge=0.0, description="α − 1 in the first cycle; then it halves")
    alpha_floor: float = Field(default=2.0, ge=1.0, description="The least α")
    probes: int = Field(
        default=5, ge=0, description="Misses allowed on routes that only CMAX++ wants"
    )
