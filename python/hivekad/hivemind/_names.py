"""Looks up the parts of the installed hivemind that the patches need."""

import pkgutil
from typing import Any


def find(name: str) -> Any:
    """Returns what "module:attribute.path" names, or None if there is no such thing."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None
