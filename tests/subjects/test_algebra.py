"""The algebra against enumeration. The oracle shares no code with `subjects`."""

import re
from collections import Counter
from functools import cache
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.subjects import PatternIndex, SubjectSet, TooComplex, Transform, clusters, join, maximal, parse, spell

# "z" is any token that no pattern names; four tokens outrun the longest fixed prefix.
UNIVERSE = [".".join(tokens) for length in range(1, 5) for tokens in product("abcz", repeat=length)]
TOKENS = st.sampled_from(["a", "b", "*", "*", frozenset("ab"), frozenset("bc"), frozenset("abc")])
PATTERNS = st.builds(lambda head, last: (*head, last), st.lists(TOKENS, max_size=2), TOKENS | st.just(">"))


@cache
def members(*patterns):
    def regex(token):
        return {"*": "[a-z]", ">": ".+"}.get(token, f"[{''.join(token)}]")

    return frozenset(s for s in UNIVERSE for p in patterns if re.fullmatch(r"\.".join(map(regex, p)), s))


def enumerate_set(subjects):
    return {s for pattern, holes in subjects.terms for s in members(pattern) - members(*holes)}


def combine(operator):
    return lambda left, right: (operator(left[0], right[0]), operator(left[1], right[1]))


SETS = st.recursive(
    st.lists(PATTERNS, max_size=3).map(lambda patterns: (SubjectSet.of(*patterns), members(*patterns))),
    lambda inner: st.one_of(
        st.builds(combine(operator), inner, inner)
        for operator in (lambda a, b: a - b, lambda a, b: a - b, lambda a, b: a | b, lambda a, b: a & b)
    ),
    max_leaves=6,
)


@given(SETS)
def test_any_expression_agrees_with_enumeration(pair):
    subjects, expected = pair
    assert enumerate_set(subjects) == expected
    assert bool(subjects) == bool(expected)
    assert {s for s in UNIVERSE[:84] if s in subjects} == expected & set(UNIVERSE[:84])


@given(SETS)
def test_every_term_gives_a_true_example(pair):
    subjects, expected = pair
    for term in subjects.terms:
        assert re.sub(r"x\d*", "z", term.example()) in expected


@given(SETS, SETS)
def test_subset_agrees_with_enumeration(left, right):
    assert (left[0] <= right[0]) == (left[1] <= right[1])


@given(st.lists(PATTERNS, max_size=8) | st.lists(PATTERNS, min_size=33, max_size=40), PATTERNS)
def test_the_trie_finds_exactly_the_overlapping_patterns(patterns, query):
    index = PatternIndex((pattern, pattern) for pattern in patterns)
    assert index.overlapping(query) == [p for p in patterns if members(p) & members(query)]


@given(st.lists(PATTERNS, max_size=6))
def test_maximal_loses_no_subject(patterns):
    kept = maximal(patterns)
    assert members(*kept) == members(*patterns)
    assert not any(members(a) <= members(b) for a in kept for b in kept if a != b)


@given(PATTERNS, PATTERNS)
def test_join_covers_both(left, right):
    assert members(left, right) <= members(parse(spell(join(left, right))))


@pytest.mark.parametrize(
    ("inner", "outer", "covered"),
    [
        pytest.param("sc.LIVE", "sc.*", True, id="star-takes-one-token"),
        pytest.param("sc.LIVE.fill", "sc.*", False, id="star-stops-at-a-dot"),
        pytest.param("sc", "sc.>", False, id="tail-needs-a-token"),
        pytest.param("sc.>", "sc.*", False, id="tail-is-wider-than-star"),
        pytest.param("sc.live", "sc.LIVE", False, id="case-counts"),
    ],
)
def test_subset_follows_nats_wildcards(inner, outer, covered):
    assert (SubjectSet.of(inner) <= SubjectSet.of(outer)) is covered


RENAMES = [
    ("a.>", "b.>", r"a\.(.+)", r"b.\1"),
    ("*.*.a", "$2.$1", r"(\w)\.(\w)\.a", r"\2.\1"),
    ("*.*", "$2.$1", r"(\w)\.(\w)", r"\2.\1"),
    ("*.*.>", "c.$2.>", r"\w\.(\w)\.(.+)", r"c.\1.\2"),
    ("b.*", "*.c", r"b\.(\w)", r"\1.c"),
]


@pytest.mark.parametrize(("source", "target", "regex", "replacement"), RENAMES)
@given(pair=SETS)
def test_transforms_agree_with_renaming_each_subject(source, target, regex, replacement, pair):
    subjects, expected = pair
    renamed = {s: match.expand(replacement) for s in UNIVERSE if (match := re.fullmatch(regex, s))}
    transform = Transform(source, target)
    assert enumerate_set(transform.preimage(subjects)) == {old for old, new in renamed.items() if new in expected}
    image, true_image = enumerate_set(transform.image(subjects)), {renamed[s] for s in expected if s in renamed}
    drops_a_token = source.count("*") > target.count("$") + target.count("*")
    assert image >= true_image if drops_a_token else image == true_image


def test_a_difference_built_to_explode_is_refused():
    def at(position, token):
        return ".".join(token if i == position else "*" for i in range(30))

    traps = [SubjectSet.of(at(-1, "")) - SubjectSet.of(at(i, "a"), at(i, "b"), at(i, "c")) for i in range(30)]
    with pytest.raises(TooComplex):
        SubjectSet.of(">") - SubjectSet.union(traps)


@given(st.lists(PATTERNS, max_size=8, unique=True) | st.lists(PATTERNS, min_size=25, max_size=30, unique=True))
def test_clusters_part_the_patterns_and_no_two_overlap(patterns):
    groups = clusters(patterns)
    assert Counter(pattern for group in groups for pattern in group) == Counter(patterns)
    subjects = [frozenset().union(*map(members, group)) for group in groups]
    assert not any(one & other for one, other in combinations(subjects, 2))
    for group in (group for group in groups if len(group) > 1):
        assert all(any(members(each) & members(other) for other in group if other != each) for each in group)
