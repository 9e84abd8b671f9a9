"""Whether the server activates an import."""

from provision.audit.setup import Account, Export, Import, Setup, is_revoked
from provision.subjects import Pattern, PatternIndex, covers, parse


class Exports:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._indexes = {
            name: PatternIndex((parse(export.subject), export) for export in account.exports)
            for name, account in setup.accounts.items()
        }

    def refusal(self, claim: Import, importer: Account) -> str | None:
        """Why the import can never be active. One from an account whose JWT we lack is taken to be active."""
        if claim.account not in self._indexes:
            return None if self.setup.has_operator else f"there is no account {claim.account}"
        subject = parse(claim.subject)
        near = self._indexes[claim.account].overlapping(subject)
        covering = [each for each in near if each.kind == claim.kind and covers(parse(each.subject), subject)]
        # The server takes the export of that very subject, and otherwise any one that covers it.
        exports = [each for each in covering if each.subject == claim.subject] or covering
        refusals = [_refusal(export, claim, importer) for export in exports]
        if not exports:
            return f"{claim.account} has no {claim.kind} export that covers it"
        return refusals[0] if all(refusals) else None


def _refusal(export: Export, claim: Import, importer: Account) -> str | None:
    if export.account_position:
        named = parse(claim.subject)[export.account_position - 1 : export.account_position]
        return None if named == (importer.key,) else f"token {export.account_position} must name the importer"
    if export.importers and importer.name not in export.importers:
        return f"the export at {export.at} does not list {importer.name}"
    if not export.needs_token:
        return None
    if not (token := claim.activation):
        return "the export is private, and the import has no activation token"
    if token.fault:
        return f"its activation token {token.fault}"
    if is_revoked(export.revoked, importer.key, token.issued):
        return "its activation token is revoked"
    return None if _passes_for(parse(claim.subject), parse(token.subject)) else "its activation token is for less"


def _passes_for(imported: Pattern, activated: Pattern) -> bool:
    """The JWT library takes an import's last `>` for a token that `*` matches."""
    is_last_star = len(imported) == len(activated) and imported[-1] == ">" and activated[-1] == "*"
    return covers(activated, (*imported[:-1], "*") if is_last_star else imported)
