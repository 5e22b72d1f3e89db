"""What every route of the API has in common."""

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPBearer

from settlewatch.errors import InvalidInput
from settlewatch.service.api.models import Problem


def api_router(tag: str) -> APIRouter:
    # The gate checks the token. This only puts it into the description.
    token = HTTPBearer(auto_error=False, scheme_name="token")
    return APIRouter(
        tags=[tag],
        dependencies=[Depends(token), Depends(_refuse_unknown_parameters)],
        responses={"4XX": {"model": Problem, "description": "Refused. Nothing was recorded."}},
    )


async def _refuse_unknown_parameters(request: Request) -> None:
    """Ignoring a misspelt `dry_run` would store the prices."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise InvalidInput(f"query.{name[:50]}: no such parameter; this route takes {takes}")
