"""What a random policy means, found by trying every subject. It shares no code with the product."""

import re
from functools import cache

from tests.support.random_policy import UNIVERSE

LISTS = {"publish": ("publishers", "requesters"), "subscribe": ("subscribers", "responders")}


@cache
def matching(pattern):
    regex = re.compile(pattern.replace(".", r"\.").replace("*", "[^.]+").replace(">", ".+"))
    return frozenset(subject for subject in UNIVERSE if regex.fullmatch(subject))


class Oracle:
    def __init__(self, policy):
        self.policy, self.services = policy, policy["services"]

    def subjects(self, patterns, services):
        values = [{"service": name, **self.services[name].get("vars", {})} for name in services]
        return {subject for pattern in patterns for own in values for subject in matching(pattern.format(**own))}

    def holds(self, service, names):
        return bool({service, "everyone", *self.services[service]["roles"]} & set(names))

    def judges(self, rule, service):
        return self.holds(service, rule.get("who", ["everyone"])) and not self.holds(
            service, rule.get("everyone_but", [])
        )

    def forbidden(self, rule, service, action):
        if not self.judges(rule, service):
            return set()
        found = self.subjects(rule.get("never", {}).get(action, []), [service])
        if action in rule.get("only", {}):
            found |= set(UNIVERSE) - self.subjects(rule["only"][action], [service])
        return found

    def granted(self, service, action, lists=None):
        found = set()
        for channel in self.policy["channels"].values():
            names = [name for key in lists or LISTS[action] for name in channel.get(key, [])]
            whose = self.services if self.holds(service, names) else [service] if "owner" in names else []
            found |= self.subjects(channel["subjects"], whose) - self.subjects(channel.get("except", []), whose)
        for guard in self.policy.get("guards", {}).values():
            found -= self.forbidden(guard, service, action)
        return found

    def stored(self):
        """The stream of each stored subject."""
        return {
            subject: name
            for name, stream in self.policy.get("streams", {}).items()
            for subject in self.subjects(stream["subjects"], self.services)
            - self.subjects(stream.get("except", []), self.services)
        }

    def answerable(self, requester, responder):
        return self.granted(requester, "publish", ["requesters"]) & self.granted(responder, "subscribe", ["responders"])

    def invariant_holds(self, rule):
        writes = {name: self.granted(name, "publish") for name in self.services}
        if "single_writer" in rule:
            watched = self.subjects(rule["single_writer"], self.services)
            return all(sum(subject in each for each in writes.values()) <= 1 for subject in watched)
        if "no_flow" in rule:
            source, target, ignored = (
                self.subjects(rule["no_flow"].get(key, []), self.services) for key in ("from", "to", "ignoring")
            )
            reads = {name: self.granted(name, "subscribe") for name in self.services}
            tainted = [name for name in self.services if reads[name] & source]
            for sender in tainted:
                heard = [n for n in self.services if (writes[sender] & reads[n] | self.answerable(n, sender)) - ignored]
                tainted.extend([name for name in heard if name not in tainted])
            return not any(writes[name] & target for name in tainted)
        return not any(
            self.granted(name, action) & self.forbidden(rule, name, action)
            for name in self.services
            for action in LISTS
        )
