"""Lays out the picture of the flows: publishers on the left, subjects in the middle, subscribers on the right."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from provision.analysis.tidy import brief, compact_access, fold, tidy
from provision.api import CompiledPolicy
from provision.diagnostics import listing
from provision.formats.text import count
from provision.policy import ACTIONS, Action
from provision.report.matrix import Family, Share, Shares
from provision.subjects import SubjectSet

_WIDTH, _NODE_HEIGHT = 1120, 38
_PITCH, _TOP = 46, 30
_SERVICE_WIDTH, _TOPIC_WIDTH = 230, 280
_TOPIC_X = (_WIDTH - _TOPIC_WIDTH) // 2
_MOST_NODES = 24
_Links = dict[int, Share]  # By the number of the topic.


class Node(NamedTuple):
    id: str
    title: str
    detail: str
    tooltip: str
    x: int
    y: int
    width: int
    guarded: bool = False
    height: int = _NODE_HEIGHT


class Edge(NamedTuple):
    service: str
    topic: str
    path: str
    whole: bool
    guarded: bool


class Picture(NamedTuple):
    width: int
    height: int
    nodes: list[Node]
    edges: list[Edge]


class _Topic(NamedTuple):
    name: str
    label: str
    subjects: SubjectSet
    rules: tuple[str, ...] = ()


class _Group(NamedTuple):
    names: list[str]
    links: _Links
    title: str = ""


def draw(loaded: CompiledPolicy, families: list[Family]) -> Picture:
    topics = sorted(_topics(loaded, families), key=lambda topic: not topic.rules)
    shares = Shares(topic.subjects for topic in topics)
    sides = {action: _groups(loaded, action, shares) for action in ACTIONS}
    rows = max(1, len(topics), *map(len, sides.values()))

    def top(number: int, of: int) -> int:
        return round(_TOP + (number + 0.5) * _PITCH * rows / of - _NODE_HEIGHT / 2)

    nodes, edges = [], []
    for number, (name, label, subjects, rules) in enumerate(topics):
        tooltip = brief(subjects) + (f"\nGuarded by {listing(rules)}" if rules else "")
        y = top(number, len(topics))
        nodes.append(Node(f"t{number}", name, label, tooltip, _TOPIC_X, y, _TOPIC_WIDTH, guarded=bool(rules)))
    for action, groups in sides.items():
        x = 1 if action == "publish" else _WIDTH - _SERVICE_WIDTH - 1
        for number, group in enumerate(sorted(groups, key=lambda group: fmean(group.links))):
            title = group.title or group.names[0] + (f" +{len(group.names) - 1:,}" if group.names[1:] else "")
            roles = set.intersection(*(set(loaded.policy.services[name].roles) for name in group.names))
            detail = ", ".join(sorted(roles)) if not group.title and roles else count(len(group.names), "service")
            y = top(number, len(groups))
            nodes.append(
                node := Node(f"{action}{number}", title, detail, listing(group.names, 20), x, y, _SERVICE_WIDTH)
            )
            for topic, share in ((nodes[n], share) for n, share in group.links.items()):
                path = _curve(node, topic) if action == "publish" else _curve(topic, node)
                edges.append(Edge(node.id, topic.id, path, share == "all", topic.guarded))
    return Picture(_WIDTH, _TOP + rows * _PITCH, nodes, sorted(edges, key=lambda edge: edge.guarded))


def _curve(start: Node, end: Node) -> str:
    x, middle = start.x + start.width, (start.x + start.width + end.x) // 2
    y, to_y = start.y + _NODE_HEIGHT // 2, end.y + _NODE_HEIGHT // 2
    return f"M{x} {y}C{middle} {y} {middle} {to_y} {end.x} {to_y}"


def _topics(loaded: CompiledPolicy, families: list[Family]) -> Iterator[_Topic]:
    """Each family that lies in no other, with the part that a `never` names set apart."""
    named = {
        rule.name: loaded.grants.instances.subjects(t for each in rule.never.values() for t in each if t != (">",))
        for rule in loaded.policy.rules.values()
    }
    guarded = SubjectSet.union(named.values())
    for number, family in enumerate(families):
        wider = (n for n, other in enumerate(families) if n != number and family.subjects <= other.subjects)
        if any(n < number or not families[n].subjects <= family.subjects for n in wider):
            continue
        inside, outside = tidy(family.subjects & guarded), family.subjects - guarded
        if inside:
            rules = tuple(name for name, subjects in named.items() if subjects & inside)
            yield _Topic(family.name, brief(fold(inside), 2) if outside else family.label, inside, rules)
        if outside:
            yield _Topic(family.name, f"the rest of {family.label}" if inside else family.label, outside)


def _groups(loaded: CompiledPolicy, action: Action, shares: Shares) -> list[_Group]:
    """Links that nearly every service has share a node. In a large policy, so do services with the same links."""
    linked = [
        (cohort.names, shares.of(compact_access(loaded.access, cohort.model.service.name, action)))
        for cohort in loaded.plan.cohorts
    ]
    everyone, found = loaded.policy.services.keys(), dict[object, _Group]()
    for number in range(len(shares.sets)) if len(everyone) > 5 else ():
        users = [name for names, links in linked if number in links for name in names]
        if len(users) >= 0.9 * len(everyone):
            held = {links.pop(number) for _, links in linked if number in links}
            others = sorted(everyone - set(users))
            title = f"all but {len(others) if others[1:] else others[0]}" if others else "every service"
            found.setdefault(tuple(others), _Group(users, {}, title)).links[number] = (
                "part" if "part" in held else "all"
            )
    for names, links in linked:
        for name in names if links else ():
            key = name if len(everyone) < _MOST_NODES else frozenset(links.items())
            found.setdefault(key, _Group([], links)).names.append(name)
    groups = sorted(found.values(), key=lambda group: -len(group.names))
    if len(groups) <= _MOST_NODES:
        return groups
    rest = groups[_MOST_NODES - 1 :]
    merged: _Links = {number: "part" for group in rest for number in group.links}
    return [*groups[: _MOST_NODES - 1], _Group([name for g in rest for name in g.names], merged, "the others")]
