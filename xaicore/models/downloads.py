"""Reporting a failed download from the Hugging Face hub as an error that the user can act on."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from xaicore.errors import UserError, brief

# The hub's advice on tokens and its retries are noise beside our own message.
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

_CANNOT_WRITE = (errno.ENOSPC, errno.EROFS, errno.EACCES)


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Turn the errors of the disk and of the network into a ``UserError`` about that model. Others pass through."""
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and timm each have errors of their own
        if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
            raise UserError(
                f"Cannot keep the weights of {name}: {error.strerror}. Make room, or set HF_HOME."
            ) from error
        is_from_hub = type(error).__module__.startswith(("huggingface_hub", "http"))
        if isinstance(error, OSError) or is_from_hub:
            raise UserError(
                f"Could not get {name} ({brief(error)}). Pretrained weights are downloaded from huggingface.co "
                "on first use: check the name and the connection, or choose another model."
            ) from error
        raise
