"""Edits to the accounts of the `exchange` policy on a running server."""

from msgspec.structs import replace

from provision.broker import Desired, apply
from provision.plan import Import


async def tamper(broker, *edits):
    """Pushes accounts that are edited behind the policy's back."""
    desired = Desired.of(broker.plan)
    accounts = {account.name: account for account in desired.accounts}
    for name, edit in edits:
        accounts[name] = edit(accounts[name])
    await apply(broker.endpoint, broker.issuer, replace(desired, accounts=tuple(accounts.values())))


def importing(*claim):
    return lambda account: replace(account, imports=(*account.imports, Import(*claim)))


def into_live(account):
    (lane,) = (each.target.removesuffix(each.source) for each in account.mappings if each.source.startswith("sc."))
    return importing("service", "stream.live", "_IN._.sc.LIVE.orders.x", f"{lane}sc.LIVE.orders.x")(account)


HYP_IMPORT = "trader", importing("stream", "stream.replay", "_COPY.hyp.>", "hyp.>")
LIVE_IMPORT = "research", into_live
