import csv
import io
import json

import pytest

from ledger.render.exports.table import COLUMNS
from tests.project import ROOT
from tests.render.exports.ledgers import HOSTILE, export, lines


@pytest.mark.parametrize(("format", "reader"), [("csv", "read_csv"), ("jsonl", "read_json")])
def test_duckdb_counts_every_run(made, tmp_path, format, reader):
    duckdb = pytest.importorskip("duckdb", reason="needs duckdb")
    out = tmp_path / f"rows.{format}"
    export(made.project, format, "--out", out)
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        table = database.sql(f"FROM {reader}('{out}')")
        assert tuple(table.columns) == COLUMNS
        counts = table.aggregate("outcome, count(DISTINCT run), count(finding), count(*) FILTER (WHERE admitted)")
        assert sorted(counts.fetchall()) == [
            ("admitted", 2, 2, 2),
            ("failed", 1, 0, 0),
            ("no_findings", 1, 0, 0),
            ("rejected", 2, 6, 2),
        ]


def test_json_rows_are_exact_and_carry_what_later_records_show(made, tmp_path):
    rows = {(row["run"], row["finding"]): row for row in lines(export(made.project, "jsonl"))}
    assert all(tuple(row) == COLUMNS and row["not_established"] for row in rows.values())
    hostile, tried = rows[made.ids["hostile"], "F1"], rows[made.ids["tried"], "F1"]
    assert hostile["condition"] == hostile["repair"] == HOSTILE
    assert hostile["overlaps"] == [f"overlaps F1 of the earlier run {made.ids['admitted']}"]
    assert {"classification", "repair_works", "agent_identity"} < set(hostile["not_established"])
    assert (tried["trials"], tried["reviews"], tried["uncounted_reviews"]) == (["demonstrated"], [], ["refuted"])

    trusted = tmp_path / "reviewers"
    trusted.write_text(made.project.cli("key", "show", "--public", "--key", made.outsider).out)
    [row] = lines(export(made.project, "jsonl", made.ids["tried"], "--reviewer", trusted))
    assert (row["reviews"], row["uncounted_reviews"]) == (["refuted"], [])


def test_no_csv_cell_is_a_formula_in_any_locale(made):
    text = export(made.project, "csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == len(text.splitlines()) - 1 == 10
    hostile = next(row for row in rows if row["run"] == made.ids["hostile"])
    assert hostile["condition"].startswith("'=cmd()|")
    assert json.loads(hostile["evidence"]) == [HOSTILE]
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_every_column_is_documented():
    page = (ROOT / "docs/reference/exports.md").read_text()
    assert [name for name in COLUMNS if f"`{name}`" not in page] == []
