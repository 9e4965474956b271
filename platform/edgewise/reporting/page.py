"""The page itself."""

import html
import json

from edgewise.reporting import Subject


def render(subject: Subject) -> str:
    return f"<!doctype html><meta charset=utf-8><pre>{html.escape(json.dumps(subject.result, indent=1))}</pre>"
