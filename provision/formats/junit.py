"""Outcomes as JUnit XML, which CI systems show as tests."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from provision.diagnostics import Span
from provision.formats.text import join_lines, one_line


class Outcome(NamedTuple):
    group: str
    name: str
    failure: Sequence[str] = ()  # The lines that say what went wrong, the gist first. None of them means a pass.
    at: Span | None = None


def junit(suite_name: str, outcomes: Iterable[Outcome]) -> str:
    """The XML is ASCII, so it is right in whatever encoding it is printed."""
    outcomes = list(outcomes)
    failures = sum(bool(outcome.failure) for outcome in outcomes)
    totals = {"name": one_line(suite_name), "tests": str(len(outcomes)), "failures": str(failures), "errors": "0"}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    for group, name, failure, at in outcomes:
        place = {"file": one_line(at.file), "line": str(at.line or 1)} if at else {}
        case = SubElement(suite, "testcase", place, classname=one_line(group), name=one_line(name))
        if failure:
            SubElement(case, "failure", message=one_line(failure[0])).text = join_lines(failure)
    indent(root)
    body: bytes = tostring(root, encoding="us-ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body.decode()}'
