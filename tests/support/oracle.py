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

    def callers(self, gateway):
        wanted = self.services[gateway].get("acts_for", [])
        return [name for name, other in self.services.items() if self.holds(name, wanted) and "acts_for" not in other]

    def granted(self, service, action, lists=None):
        """With its own credentials."""
        found = set()
        for channel in self.policy["channels"].values():
            names = [name for key in lists or LISTS[action] for name in channel.get(key, [])]
            for whose in (self.services if self.holds(service, names) else [], [service] if "owner" in names else []):
                found |= self.subjects(channel["subjects"], whose) - self.subjects(channel.get("except", []), whose)
        if callers := self.callers(service):
            return found.union(*(self.granted(caller, action, lists) for caller in callers))
        for guard in self.policy.get("guards", {}).values():
            found -= self.forbidden(guard, service, action)
        return found

    def access(self, service, action):
        """By itself or through a gateway."""
        gateways = [name for name in self.services if service in self.callers(name)]
        return self.granted(service, action).union(*(self.granted(name, action) for name in gateways))

    def topics(self, service):
        entry = self.services[service]
        subscriptions = entry.get("dapr", {}).get("subscriptions", [])
        return [each["topic"].format(service=service, **entry["vars"]) for each in subscriptions]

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
        writes = {name: self.access(name, "publish") for name in self.services}
        if "single_writer" in rule:
            watched = self.subjects(rule["single_writer"], self.services)
            writers = [each for name, each in writes.items() if not self.callers(name)]
            return all(sum(subject in each for each in writers) <= 1 for subject in watched)
        if "no_flow" in rule:
            source, target, ignored = (
                self.subjects(rule["no_flow"].get(key, []), self.services) for key in ("from", "to", "ignoring")
            )
            reads = {name: self.access(name, "subscribe") for name in self.services}
            tainted = [name for name in self.services if reads[name] & source]
            for sender in tainted:
                heard = [n for n in self.services if (writes[sender] & reads[n] | self.answerable(n, sender)) - ignored]
                tainted.extend([name for name in heard if name not in tainted])
            return not any(writes[name] & target for name in tainted)
        return not any(
            self.access(name, action) & self.forbidden(rule, name, action)
            for name in self.services
            if name in rule.get("who", []) or not self.callers(name)
            for action in LISTS
        )
