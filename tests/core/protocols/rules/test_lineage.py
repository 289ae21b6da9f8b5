import pytest

from ledger.core.errors import UsageError
from ledger.core.format.prior import Condition, Remap, Site
from ledger.core.protocols.lineage import check_lineage
from ledger.scan.freeze import check_sites
from tests.core.protocols.rules.answers import frozen

A, B = "a" * 64, "b" * 64
HERE, THERE = Site(path="till.py", exact_bytes="cents"), Site(path="till.py", exact_bytes="gone")


def known(id, name="one", description="As it was.", **rest):
    return Condition(id=id, name=name, description=description, **rest)


def refusal(conditions, predecessors, *remaps):
    try:
        check_lineage(conditions, predecessors, [Remap(prior=p, old_id=old, new_id=new) for p, old, new in remaps])
    except UsageError as error:
        assert error.code == "prior.condition_changed"
        return error.message
    return None


def test_a_successor_may_add_reorder_supersede_and_annotate():
    probe = {"argv": ["true"], "positive": "a", "negative": "b"}
    new = [known("K2", "two"), known("K1", superseded_by="K2", sites=[THERE, HERE], extra={"a": 2}, probe=probe)]
    assert refusal(new, {A: [known("K1", sites=[HERE], extra={"a": 1})]}) is None
    assert refusal(new, {A: new}) is None
    assert refusal([], {}) is None


@pytest.mark.parametrize(
    ("new", "named"),
    [
        ({"id": "k1"}, "is missing"),
        ({"name": "One"}, 'another name: "one"'),
        ({"description": "As it was. "}, "another description"),
        ({"sites": [THERE]}, "lost a site"),
        ({"sites": [Site(path="other.py", exact_bytes="cents")]}, "lost a site"),
        ({"superseded_by": None}, 'superseded_by to "K2"'),
        ({"superseded_by": "K3"}, 'superseded_by to "K2"'),
    ],
)
def test_what_a_successor_may_not_do(new, named):
    old = known("K1", sites=[HERE], superseded_by="K2")
    message = refusal([old.model_copy(update=new), known("K2"), known("K3")], {A: [old, known("K2")]})
    assert named in message and "--remap" not in message


def test_a_join_keeps_both_sides():
    sides = {A: [known("K1"), known("K2", "left")], B: [known("K1"), known("K3", "right")]}
    assert refusal([*sides[A], sides[B][1]], sides) is None
    assert B[:12] in refusal(sides[A], sides)
    assert A[:12] in refusal(sides[B], sides)


def test_colliding_ids_need_a_remap_which_superseded_by_follows():
    sides = {A: [known("K1"), known("K2", "left")], B: [known("K1", superseded_by="K2"), known("K2", "right")]}
    joined = [known("K1", superseded_by="K3"), known("K2", "left"), known("K3", "right")]
    assert f"--remap {B[:12]}:K2=" in refusal(joined, sides)
    assert refusal(joined, sides, (B, "K2", "K3")) is None
    assert refusal(joined, sides, (A, "K2", "K3"))
    assert "superseded_by" in refusal([known("K1", superseded_by="K2"), *joined[1:]], sides, (B, "K2", "K3"))
    assert "twice" in refusal(joined, sides, (B, "K2", "K3"), (B, "K2", "K3"))
    assert "names no condition" in refusal(joined, sides, (B, "K2", "K3"), (B, "K9", "K8"))
    assert "names no condition" in refusal(joined, sides, (B, "K2", "K3"), ("c" * 64, "K2", "K3"))


def test_a_condition_superseded_differently_on_two_sides_can_be_joined():
    sides = {A: [known("K1", superseded_by="L"), known("L")], B: [known("K1", superseded_by="R"), known("R")]}
    joined = [*sides[A], known("K1b", superseded_by="R"), known("R")]
    assert "--remap" in refusal(joined, sides)
    assert refusal(joined, sides, (B, "K1", "K1b")) is None


def test_two_sides_that_reworded_one_condition_under_the_same_new_id_can_be_joined():
    old = known("K1", superseded_by="K2")
    sides = {A: [old, known("K2", "left")], B: [old, known("K2", "right")]}
    joined = [*sides[A], known("K1b", superseded_by="K3"), known("K3", "right")]
    assert refusal(joined, sides, (B, "K2", "K3"), (B, "K1", "K1b")) is None


def test_a_remap_is_no_way_to_rename_or_to_merge():
    assert "only where it collides" in refusal([known("K9")], {A: [known("K1")]}, (A, "K1", "K9"))
    assert "only where it collides" in refusal(
        [known("K1"), known("K9")], {A: [known("K1")], B: [known("K1")]}, (A, "K1", "K9")
    )
    assert "only where it collides" in refusal([known("K9")], {A: [known("K1")], B: []}, (A, "K1", "K9"))
    one_side = {A: [known("K1", superseded_by="K2"), known("K2")], B: [known("K1")]}
    assert "only where it collides" in refusal([*one_side[A], known("K9")], one_side, (B, "K1", "K9"))
    sides = {A: [known("K1"), known("K2")], B: [known("K1", "other")]}
    assert "share the id" in refusal([known("K1", "other"), known("K2")], sides, (A, "K1", "K2"))


def test_a_repeated_id_cannot_hide_a_rewording():
    assert "same id" in refusal([known("K1", "reworded"), known("K1")], {A: [known("K1")]})


def test_many_faults_make_a_short_message():
    assert refusal([], {A: [known(f"K{number}") for number in range(25)]}).splitlines()[10:] == ["And 15 more."]
    assert len(refusal([], {A: [known(f"K{number}") for number in range(10)]}).splitlines()) == 10


@pytest.mark.parametrize(
    ("site", "named"), [(THERE, "does not occur"), (Site(path="til.py", exact_bytes="cents"), 'mean "till.py"')]
)
def test_a_new_site_must_occur(site, named):
    prior = frozen(conditions=[known("K1", sites=[HERE, site])])
    check_sites(prior, iter([site]))
    for inherited in ([], [HERE]):
        with pytest.raises(UsageError, match=named) as caught:
            check_sites(prior, inherited)
        assert caught.value.code == "draft.site_absent"


def test_a_site_that_was_learnt_from_a_case_may_be_gone():
    assert check_sites(frozen(conditions=[known("K1", sites=[THERE], case="c1")]), []) is None
