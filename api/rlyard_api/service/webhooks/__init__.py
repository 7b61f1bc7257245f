"""Managing webhooks. Sending their messages is in `background`."""

from rlyard_api.service.webhooks.use_cases import Webhooks

__all__ = ["Webhooks"]
