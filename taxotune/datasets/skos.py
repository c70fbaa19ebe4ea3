"""SKOS, the W3C's form for vocabularies, through rdflib."""

from collections import Counter
from typing import Any

from taxotune.datasets.concepts import Concept, Concepts
from taxotune.datasets.spelling import tidy
from taxotune.errors import InputError, MissingPackage


def is_skos(text: str, suffix: str) -> bool:
    return suffix in (".ttl", ".rdf", ".nt", ".owl") or "2004/02/skos/core" in text[:10_000]


def read_skos(text: str, name: str, in_use: str) -> Concepts:
    """Names are in the language of the data's labels, or else in English."""
    try:
        from rdflib import Graph
        from rdflib.namespace import SKOS
    except ModuleNotFoundError:
        raise MissingPackage(f"{name}: SKOS is read by rdflib. Run `pip install rdflib`.") from None
    # JSON-LD is left out, since it fetches its context from the network.
    is_xml = text.lstrip().startswith(("<?xml", "<rdf:", "<!"))
    try:
        graph = Graph().parse(data=text, format="xml" if is_xml else "turtle")
    # Each of its parsers raises errors of its own.
    except Exception as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{name} is no SKOS in Turtle or RDF/XML ({reason}). Correct it."
        ) from None
    labels: list[Any] = list(graph.subject_objects(SKOS.prefLabel))
    used = set(in_use.casefold().replace("|", "\n").split("\n"))
    votes = Counter(_language(label) for _, label in labels if str(label).casefold() in used)

    def best(literals: Any) -> str:
        def rank(one: Any) -> tuple[int, bool, str, str]:
            return -votes[_language(one)], _language(one)[:2] != "en", _language(one), str(one)

        return tidy(str(min(literals, key=rank, default="")))

    groups = {*graph.subjects(None, SKOS.ConceptScheme), *graph.subjects(None, SKOS.Collection)}
    concepts = {
        str(node): Concept(
            (best(graph.objects(node, SKOS.prefLabel)) or str(node),),
            description=best(graph.objects(node, SKOS.definition)),
        )
        for node in sorted({node for node, _ in labels} - groups)
    }
    links = [*graph.subject_objects(SKOS.broader)]
    links += [(child, parent) for parent, child in graph.subject_objects(SKOS.narrower)]
    for child, parent in ((str(child), str(parent)) for child, parent in links):
        if child in concepts and parent in concepts and child != parent:
            concepts[child].parents.add(parent)
    return concepts


def _language(literal: Any) -> str:
    return getattr(literal, "language", None) or ""
