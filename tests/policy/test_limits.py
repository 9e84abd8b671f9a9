"""Input past a limit is refused before the work is done, and work below the limits is linear."""

import cProfile
import pstats
import resource
from itertools import islice

import pytest

import provision
from provision.policy.files import MOST_FILES
from provision.policy.reader import read_policy
from tests.support.cli import provision as run
from tests.support.random_policy import write_policy
from tools.fuzz_policy import outcome, sweep

HEAD = "version: 1\nname: shop\nservices: {s: , t: }\n"
TINY_ITEMS = "topics: [" + "a," * (5 << 20) + "]"  # 10 MiB, which no parser reads under the cap on memory.
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(6))


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        pytest.param([TINY_ITEMS * 2], "the file is larger than 16 MiB", id="size"),
        pytest.param(["include: /dev/zero"], "larger than 16 MiB", id="endless"),
        pytest.param(["include: [f1, f2]", TINY_ITEMS, TINY_ITEMS], "together larger than 16 MiB", id="total-size"),
        pytest.param(["a: " + "[" * 100_000], "nested more than 32", id="depth"),
        pytest.param([ALIASES + "b: [*a6, *a6]"], "aliases expand to more than 2,000,000", id="aliases"),
        pytest.param(["include: [f1, f2]", ALIASES, ALIASES], "aliases expand", id="total-aliases"),
        pytest.param(["a: &a [*a]\n"], "no finished entry", id="alias-of-itself"),
        pytest.param([f"include: f{n + 1}" for n in range(40)], "includes are nested more than 32", id="includes"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, files, cause):
    for number, text in enumerate(files):
        write_policy(tmp_path, text, f"f{number}")
    result = run("check", tmp_path / "f0", preexec_fn=cap)
    assert result.returncode == 2
    assert cause in result.stderr


def test_too_many_files():
    main = f"include: {[f'f{n}' for n in range(MOST_FILES)]}".encode()
    with pytest.raises(provision.BadInput, match="more than 20,000 files"):
        read_policy("main", lambda name: (name, main if name == "main" else b""))


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("topics: [" + "[]," * 5_000 + "]", id="shapes"),
        pytest.param("topics: [" + ",".join(f"a..{n}" for n in range(5_000)) + "]", id="subjects"),
        pytest.param("a: 1\n" * 5_000, id="repeated-keys"),
        pytest.param("streams:\n" + "".join(f"  s{n}: {{subjects: a}}\n" for n in range(1_000)), id="overlaps"),
        pytest.param("roles: [" + ",".join(f"{'x' * 9_000}{n}" for n in range(200)) + "]", id="long"),
    ],
)
def test_a_flood_of_faults_is_cut_short(tmp_path, body):
    with pytest.raises(provision.BadInput, match="There may be more faults") as caught:
        provision.load(write_policy(tmp_path, HEAD + body))
    assert len(caught.value.diagnostics) == 100
    assert len(str(caught.value)) < 150_000


def subjects(size):
    return [f"a.{number}" for number in range(size)]


@pytest.mark.parametrize(
    "channel",
    [
        pytest.param(lambda size: {"subjects": ["a"] * size, "publishers": "s"}, id="one-subject-repeated"),
        pytest.param(lambda size: {"subjects": "a", "publishers": ["s"] * size}, id="one-name-repeated"),
        pytest.param(lambda size: {"subjects": subjects(size), "publishers": "s", "subscribers": "t"}, id="subjects"),
    ],
)
def test_a_long_list_costs_calls_in_proportion(tmp_path, channel):
    def calls(size):
        path = write_policy(tmp_path, f"{HEAD}channels: {{c: {channel(size)}}}")
        with cProfile.Profile() as profile:
            provision.load(path).check()
        stats = pstats.Stats(profile).stats
        return sum(count for (file, _, _), (_, count, *_) in stats.items() if "provision" in file)

    calls(1)
    assert calls(400) < 5 * calls(100)


def test_a_short_fuzz(tmp_path):
    assert {outcome(*each) for each in islice(sweep(0, tmp_path), 150)} == {"compiled", "refused"}
