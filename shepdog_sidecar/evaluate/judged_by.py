"""The values to judge a run by, where the scenario may be another than the one it ran under."""

from typing import Any

from shepdog_sidecar.evaluate.table import Finding
from shepdog_sidecar.scenario.scenario import Scenario


def values_for(
    scenario: Scenario, staged: Scenario | None, seed: int
) -> tuple[dict[str, Any], Finding | None]:
    """The values to judge by, and what the scenario relies on that the run did not have."""
    draw = scenario.draw(seed)
    if staged and staged.source == scenario.source:
        return draw.values, None
    served = staged.draw(seed).values if staged else {}
    planted = {name for check in scenario.checks for name in check.carries}
    faults = {fault.name for fault in staged.faults} if staged else set()
    services = {service.name for service in staged.services} if staged else set()
    lacking = [
        *(f"the service {each.name}" for each in scenario.services if each.name not in services),
        *(f"the fault {each.name}" for each in scenario.faults if each.name not in faults),
        *(f"the value {name}" for name in sorted(draw.thrown - served.keys())),
        *(
            f"the value {name}"
            for name in sorted(planted - draw.thrown)
            if served.get(name) != draw.values[name]
        ),
    ]
    values = draw.values | {name: served[name] for name in draw.thrown & served.keys()}
    scenario.rehearse(values)
    return values, Finding(f"the run was made without {lacking[0]}") if lacking else None
