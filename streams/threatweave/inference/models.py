"""All three models over a batch of documents."""

from collections.abc import Sequence
from pathlib import Path

from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.features.contexts import linkable_mentions
from threatweave.features.placeholders import hide_values, without_markup
from threatweave.features.subject import is_about_security
from threatweave.inference.bundle import Bundle
from threatweave.inference.labels import Labeller, off_subject
from threatweave.inference.linking import Page, link
from threatweave.inference.options import TritonOptions
from threatweave.inference.pool import usable_cores
from threatweave.inference.protocol import Runtime
from threatweave.inference.reading import read
from threatweave.inference.results import ModelInput, ModelResult

_SECURITY_TYPES = frozenset((*THREAT_NAME_TYPES, "vulnerability", "attack_method"))


class Models:
    def __init__(self, repository: Path, triton: TritonOptions, threads: int | None) -> None:
        self.bundle = Bundle(repository)
        self.version = self.bundle.version
        self._labeller = Labeller(self.bundle.manifest)
        self.runtime: Runtime
        # Each runtime's library takes a while to import, and a process needs only one.
        if triton.url:
            from threatweave.inference.triton import TritonRuntime

            self.runtime = TritonRuntime(self.bundle, triton)
        else:
            from threatweave.inference.in_process import InProcessRuntime

            self.runtime = InProcessRuntime(self.bundle, threads or usable_cores())

    def run(self, documents: Sequence[ModelInput], *, sensitive: bool) -> list[ModelResult]:
        manifest = self.bundle.manifest
        pages = [
            Page(
                parsed,
                hide_values(parsed.text, found),
                linkable_mentions(found),
                verdicts,
                is_report,
            )
            for parsed, _, found, verdicts, is_report in documents
        ]
        texts = [without_markup(page.hidden_text) for page in pages]
        texts += [document.title or "" for document in documents]
        layers = [
            tags.name for tags in manifest.tag_layers if sensitive or tags.name != "sensitive"
        ]
        readings = read(self.runtime, self.bundle, texts, layers)
        linked = "conre" in self.bundle.models
        identities = link(self.runtime, self.bundle, pages) if linked else [[] for _ in pages]
        results = []
        for index, (parsed, title, findings, _, _) in enumerate(documents):
            body, heading = readings[index], readings[len(pages) + index]
            names, labels = body.names, self._labeller.labels(body, heading, findings)
            if not is_about_security(f"{title or ''}\n{parsed.text}"):
                names = [name for name in names if name.type not in _SECURITY_TYPES]
                labels = off_subject(labels, body)
            results.append(ModelResult(names, labels, identities[index]))
        return results
