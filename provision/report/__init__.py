"""One HTML page for a reviewer. It loads nothing, and runs no script but its own."""

from base64 import b64encode
from hashlib import sha256

from provision.analysis.check import CheckResult
from provision.analysis.tidy import brief
from provision.api import CompiledPolicy
from provision.diagnostics import listing
from provision.diff import SECTIONS, Diff
from provision.diff.records import MOST_NAMES
from provision.diff.stored import spell_limit
from provision.formats.text import count, one_line, words
from provision.policy import Policy
from provision.report import flows, matrix
from provision.report.search import search_data
from provision.templating import FOLDER, render


def policy_hash(policy: Policy) -> str:
    """The file's SHA-256; with includes, that of the files' own, one a line, the main file's first."""
    digests = [sha256(content).hexdigest() for content in policy.files.values()]
    return sha256("".join(f"{digest}\n" for digest in digests).encode()).hexdigest() if digests[1:] else digests[0]


def render_report(loaded: CompiledPolicy, result: CheckResult, diff: Diff | None = None) -> str:
    families = matrix.families(loaded)
    style, script = _asset("style.css"), _asset("subjects.js") + _asset("page.js")
    return render(
        "report/page.html",
        policy=loaded.policy,
        plan=loaded.plan,
        result=result,
        diff=diff,
        headings=SECTIONS,
        most_names=MOST_NAMES,
        hash=policy_hash(loaded.policy),
        files={name: sha256(content).hexdigest() for name, content in loaded.policy.files.items()},
        families=families,
        rows=matrix.rows(loaded, families),
        picture=flows.draw(loaded, families),
        search=search_data(loaded),
        style=style,
        script=script,
        security=f"default-src 'none'; img-src data:; style-src {_admit(style)}; script-src {_admit(script)}",
        **{helper.__name__: helper for helper in (brief, count, listing, one_line, spell_limit, words)},
    )


def _asset(name: str) -> str:
    return (FOLDER / "report" / name).read_text(encoding="utf-8")


def _admit(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
