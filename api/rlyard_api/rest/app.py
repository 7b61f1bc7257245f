"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from rlyard_api import dashboard
from rlyard_api.monitoring.monitor import Monitor
from rlyard_api.rest import openapi, problems
from rlyard_api.rest.loopback import LoopbackOnly
from rlyard_api.rest.routes import (
    bundles,
    exports,
    jobs,
    keys,
    policies,
    results,
    stream,
    studies,
    system,
    webhooks,
)
from rlyard_api.service.service import Service

_ROUTERS = (jobs, results, exports, policies, stream, bundles, studies, webhooks, keys, system)


def create_app(service: Service, monitor: Monitor) -> FastAPI:
    app = describe_routes()
    app.state.service, app.state.monitor = service, monitor
    dashboard.install(app)
    app.add_middleware(LoopbackOnly, gate=service.gate)
    problems.install(app)
    return app


def describe_routes() -> FastAPI:
    """Enough for the OpenAPI document, with no service behind it."""
    app = FastAPIOffline(
        title="rlyard",
        summary="Train A2C, A3C and SAC; get back learning curves and a policy.",
        version=version("rlyard"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in _ROUTERS:
        app.include_router(module.router)
    openapi.complete(app)
    return app
