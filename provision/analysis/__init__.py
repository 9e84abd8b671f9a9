"""What a Plan allows. It reads the Plan, not the policy, so it proves what is deployed."""

from provision.analysis.access import Access
from provision.analysis.causes import Causes
from provision.analysis.findings import Citation, Finding, Holder, Proof, Verdict
from provision.analysis.proofs import Prover
from provision.analysis.questions import Questions

__all__ = ["Access", "Causes", "Citation", "Finding", "Holder", "Proof", "Prover", "Questions", "Verdict"]
