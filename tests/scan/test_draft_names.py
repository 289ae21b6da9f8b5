from tests.project import answer, finding


def test_a_file_in_the_checkout_cannot_stand_in_for_the_named_draft(repo):
    repo.ok("init")
    repo.write("example", 'include = ["review.toml"]\n')
    repo.commit()
    said = repo.says(answer(finding(path="src/till.py", novelty="NEW", known_condition_id=None)))
    assert repo.cli("scan", "example", "--fail-on", "new", "--", *said).status == 4
