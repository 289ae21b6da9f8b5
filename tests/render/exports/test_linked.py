import json
import re

import pytest

from ledger.render.exports import linked
from tests.project import ROOT
from tests.render.exports import ledgers
from tests.render.exports.ledgers import export

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")

PREFIXES = "PREFIX prov: <http://www.w3.org/ns/prov#> PREFIX el: <urn:evidence-ledger:term:> "


def graph(project, format, *args):
    rdflib = pytest.importorskip("rdflib", reason="needs rdflib")
    parsed = rdflib.Dataset(default_union=True)
    parsed.parse(data=export(project, format, *args), format={"jsonld": "json-ld"}.get(format, format))
    return parsed


def ask(graph, query):
    return sorted(tuple(map(str, row)) for row in graph.query(query if "PREFIX" in query else PREFIXES + query))


@pytest.mark.parametrize("format", ["nquads", "jsonld"])
def test_the_documented_query_finds_every_findings_prior(made, format):
    [query] = re.findall(r"```sparql\n(.*?)```", (ROOT / "docs/reference/exports.md").read_text(), re.DOTALL)
    expected = [
        (f"urn:sha256:{run['sha256']}#{finding['id']}", f"urn:sha256:{run['receipt']['prior_sha256']}", name)
        for run in made.runs.values()
        for finding in run["receipt"]["findings"]
        for name, id in made.priors.items()
        if id == run["receipt"]["prior_sha256"]
    ]
    found = graph(made.project, format)
    assert len(expected) == 8
    assert ask(found, query) == sorted(expected)
    assert not ask(found, "SELECT ?s { ?s ?p ?o FILTER(isIRI(?s) && CONTAINS(STR(?s), 'evil')) }")
    assert ask(found, "SELECT ?standing ?f { ?r a el:Review; el:standing ?standing; el:reviews ?f }") == [
        ("unvouched", f"urn:sha256:{made.runs['tried']['sha256']}#F1")
    ]
    claims = [json.loads(claim) for [claim] in ask(found, "SELECT ?claim { ?f el:id 'F1'; el:claim ?claim }")]
    assert ledgers.HOSTILE in [claim["condition"] for claim in claims]


def test_both_syntaxes_hold_one_graph_however_it_is_batched(made, monkeypatch):
    monkeypatch.setattr(linked, "_BATCH", 3)

    def shape(found):
        triples = list(found.triples((None, None, None)))
        blank = {term for triple in triples for term in triple if type(term).__name__ == "BNode"}
        named = [["_" if term in blank else term.n3() for term in triple] for triple in triples]
        return len(triples), len(blank), sorted(named)

    run = made.ids["tried"]
    one, other = (shape(graph(made.project, format, run)) for format in ("nquads", "jsonld"))
    assert [it for it in one[2] + other[2] if (it in one[2]) != (it in other[2])] == [] and one == other


def test_open_failed_and_sealed_runs_are_activities_like_any_other(made, tmp_path):
    project, sealed, opened = ledgers.troubled(made, tmp_path)
    found = graph(project, "jsonld")
    ends = dict(ask(found, "SELECT ?run ?outcome { ?run a prov:Activity; el:outcome ?outcome; prov:used ?prior }"))
    assert ends[f"urn:evidence-ledger:run:{opened}"] == "open"
    assert ends[f"urn:evidence-ledger:run:{made.ids['failed']}"] == "failed"
    assert ask(found, "SELECT ?result { ?v a el:Verification; el:result ?result }") == [("incomplete",)]
    unsure = ask(found, "SELECT ?run { ?f a el:Finding; el:basis 'sealed'; prov:wasGeneratedBy ?run }")
    assert unsure == [(f"urn:evidence-ledger:run:{sealed}",)]
    assert not ask(found, "SELECT ?f { ?f a el:Finding FILTER NOT EXISTS { ?f el:not_established ?gap } }")
