"""A SKOS vocabulary. Each concept is a label under its URI."""

import logging
from typing import Any

from mlf.data.taxonomies.entries import Entry
from mlf.data.taxonomies.table import text_of
from mlf.errors import InputError

try:
    from rdflib import OWL, RDF, SKOS, Graph, Literal, Namespace, URIRef
except ImportError:
    raise InputError("SKOS files need rdflib: pip install 'mlf[skos]'") from None

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")


def from_skos(text: str, syntax: str, source: str) -> list[Entry]:
    """Deprecated concepts are left out, and so are parents in other vocabularies."""
    logging.getLogger("rdflib").setLevel(logging.CRITICAL)  # it logs a traceback for an odd date
    try:
        # Given text, and no JSON-LD, rdflib fetches nothing. Relative URIs stay as they are.
        graph = Graph().parse(data=text, format=syntax, publicID="mlf:/")
    except Exception as error:  # each of rdflib's parsers has errors of its own
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"not valid RDF ({cause})", source) from None
    concepts = {
        concept
        for concept in graph.subjects(RDF.type, SKOS.Concept)
        if isinstance(concept, URIRef) and (concept, OWL.deprecated, Literal(True)) not in graph
    }
    if not concepts:
        raise InputError("it has no skos:Concept", source)
    entries = []
    for concept in sorted(concepts):
        entry = Entry(_label(concept))
        for kind in ("prefLabel", "altLabel", "hiddenLabel"):
            entry.names += _texts(graph, concept, SKOS[kind] | _XL[kind] / _XL.literalForm)
        entry.description = " ".join(_texts(graph, concept, SKOS.definition | SKOS.scopeNote))
        parents = concepts.intersection(graph.objects(concept, SKOS.broader | ~SKOS.narrower))
        entry.parents = sorted(map(_label, parents))
        entries.append(entry)
    return entries


def _label(concept: Any) -> str:
    return str(concept).removeprefix("mlf:/")


def _texts(graph: Any, concept: Any, path: Any) -> list[str]:
    """Return the texts of all languages. English comes first, as reports show the first name."""
    texts = [each for each in graph.objects(concept, path) if isinstance(each, Literal)]
    texts.sort(key=lambda text: (not (text.language or "en").startswith("en"), str(text)))
    return list(filter(None, map(text_of, texts)))
