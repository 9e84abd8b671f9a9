"""A stream whose replicas cannot be placed yet."""

import asyncio
import os
import signal
import time

import pytest

from provision.broker import Cluster, Desired, apply
from provision.credentials import SYSTEM, AccountSpec, Issuer, new_seed
from provision.diagnostics import Unreachable
from provision.templating import render
from tests.support.broker import plan_of, shop, synchronous, until
from tests.support.cluster import Nodes


class Unready(Nodes):
    """The last node takes no replica until `tags` is emptied."""

    tags = 'server_tags: ["!jetstream"]\n'

    def _config(self, index):
        return super()._config(index) + self.tags * (index == 2)


@synchronous
async def test_a_node_that_is_late_is_waited_for_and_one_that_stays_unready_is_told(tmp_path, monkeypatch):
    issuer, now = Issuer(new_seed()), int(time.time())
    trust = {
        "operator_jwt": issuer.operator("prod", now),
        "system_account": issuer.account_key(SYSTEM).public,
        "system_jwt": issuer.account(AccountSpec(name=SYSTEM), now),
    }
    (tmp_path / "trust.conf").write_text(render("servers/trust.conf", **trust))
    desired = Desired.of(plan_of(shop()), replicas=3)
    with Unready(tmp_path, tmp_path / "trust.conf") as nodes:
        nodes.start()
        with monkeypatch.context() as patch:
            patch.setattr("provision.broker.cluster._RETRY_SECONDS", 1)
            with pytest.raises(Unreachable, match=r"no suitable peers.*\n  fix: .* as many nodes as `replicas`"):
                await apply(nodes.endpoint, issuer, desired.stream("orders"))
        async with Cluster.open(nodes.endpoint, issuer) as cluster:
            (spec,) = desired.stream("orders").streams
            admin = await cluster.admin(spec.account)
            creating = asyncio.create_task(cluster.jetstream(spec.account, "STREAM.CREATE.orders", spec.config))
            await until(lambda: admin.stats["in_msgs"] or creating.done())
            nodes.tags = ""
            conf = nodes.servers[2].folder / "node.conf"
            conf.write_text(nodes._config(2))
            os.kill(nodes.servers[2].pid, signal.SIGHUP)
            assert (await creating)["config"]["num_replicas"] == 3
