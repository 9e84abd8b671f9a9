"""`provision can POLICY SERVICE ACTION SUBJECT`, and `provision can POLICY --cases FILE`."""

import argparse

from provision.analysis import Questions
from provision.cli.output import add_format, print_json
from provision.cli.source import SOURCE_HELP, load_questions
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.formats.text import count, join_lines
from provision.policy import ACTIONS

_WORDS = {True: "allow", False: "deny"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help=SOURCE_HELP)
    parser.add_argument("service", nargs="?")
    parser.add_argument("action", nargs="?", choices=ACTIONS)
    parser.add_argument("subject", nargs="?", help="a subject; or a pattern, which is allowed if all of it is")
    parser.add_argument("--cases", metavar="FILE", help="a table with the columns service, action, subject, expected")
    add_format(parser, "junit")


def run(args: argparse.Namespace) -> int:
    if args.service is not None if args.cases else args.subject is None:
        fix = "write SERVICE publish|subscribe SUBJECT, or --cases FILE"
        raise BadInput(Diagnostic(Span("provision can"), "it takes one whole question, or one table", fix))
    if args.format == "junit" and not args.cases:
        raise BadInput(Diagnostic(Span("provision can"), "JUnit needs expected answers", "add --cases FILE"))
    questions = load_questions(args.policy)
    if args.cases:
        return _judge_table(args.cases, questions, args.format)
    verdict = questions.can(args.service, args.action, args.subject)
    if args.format == "json":
        print_json(verdict)
    else:
        print(join_lines([_WORDS[verdict.allowed], *(f"  {citation}" for citation in verdict.because)]))
    return 0 if verdict.allowed else 1


def _judge_table(path: str, questions: Questions, output_format: str) -> int:
    from provision.cases import judge, read_cases

    cases, skipped = read_cases(path, questions)
    judged = [judge(case, questions) for case in cases]
    wrong = {
        each.case: [
            f"{each.case.at}: expected {_WORDS[each.case.allowed]}, got {_WORDS[each.verdict.allowed]}: "
            f"{each.case.service} {each.case.action} {each.case.subject}",
            *(f"  {citation}" for citation in each.verdict.because),
        ]
        for each in judged
        if not each.agrees
    }
    if output_format == "json":
        print_json({"ok": not wrong, "failed": len(wrong), "skipped": skipped, "cases": judged})
    elif output_format == "junit":
        from provision.formats.junit import Outcome, junit

        policy = questions.access.plan.name
        print(junit(policy, (Outcome(f"{policy}.{c.service}", str(c), wrong.get(c, ()), c.at) for c in cases)))
    else:
        total = f"{len(cases) - len(wrong):,} of {count(len(cases), 'case')} agree"
        total += f"; skipped {count(skipped, 'row')} for other policies" if skipped else ""
        print(join_lines([*(line for lines in wrong.values() for line in lines), total]))
    return 1 if wrong else 0
