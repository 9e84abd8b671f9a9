"""Findings as SARIF 2.1.0, which code scanning shows on the line."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from provision.analysis import Finding
from provision.diagnostics import Span
from provision.formats.text import one_line

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif(findings: Iterable[Finding], rules: Mapping[str, str] | None = None) -> str:
    """`rules` says what each `Finding.rule` demands. Paths are relative to the working directory where they can be."""
    findings = list(findings)
    described = {finding.rule: finding.rule for finding in findings} | dict(rules or {})
    numbers = {rule: number for number, rule in enumerate(described)}
    driver = {
        "name": "nats-provision",
        "version": version("nats-provision"),
        "rules": [{"id": rule, "shortDescription": {"text": one_line(text)}} for rule, text in described.items()],
    }
    results = [_result(finding, numbers[finding.rule]) for finding in findings]
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return msgspec.json.format(msgspec.json.encode({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})).decode()


def _result(finding: Finding, rule_number: int) -> dict[str, Any]:
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_number,
        "level": finding.severity,
        "message": _message(f"{finding.message}. Fix: {finding.fix}" if finding.fix else finding.message),
        "locations": [_location(finding.at)],
        "relatedLocations": [
            {"id": number, "message": _message(citation.text), **_location(citation.at)}
            for number, citation in enumerate(finding.because, start=1)
        ],
        "properties": {"services": finding.services, "action": finding.action, "subject": finding.subject},
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[a](b)` is a link and `{0}` an argument."""
    return {"text": one_line(text).translate(str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"}))}


def _location(at: Span) -> dict[str, Any]:
    path, here = Path(at.file), Path.cwd()
    path = path.relative_to(here) if path.is_relative_to(here) else path
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": at.line or 1, "startColumn": at.column or 1}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
