"""One run of `label`: read the rows, ask the teacher, label the rest, and score the check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from taxotune.datasets import provenance
from taxotune.datasets.extras import as_listed, read_descriptions
from taxotune.datasets.hierarchy import read_hierarchy
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import Source, read_corpus, read_inputs
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.errors import InputError, NoLabels
from taxotune.labelling.pool import has_labels
from taxotune.labelling.prompts import ReplyReader, messages
from taxotune.labelling.teacher import Teacher
from taxotune.labelling.zero_shot import Labelled, Labeller, Labels
from taxotune.storage.replies import Replies

_CHARACTERS_IN_A_TOKEN = 4


@dataclass(frozen=True)
class Requests:
    count: int
    tokens: int
    """An estimate of those that are sent."""


class LabellingRun:
    def __init__(
        self,
        texts: Source,
        descriptions: Source,
        labelled: Source | None,
        check: Source | None,
        options: DataOptions,
        encoders: Sequence[str],
        *,
        several: bool,
    ) -> None:
        """`check` is the sample of an earlier run. Its labels judge the others, and guide none."""
        self.inputs = read_inputs(texts, options)
        if not any(row.text.strip() for row in self.inputs.rows):
            raise InputError("There is no text to label. Check the file, and --text.")
        self.notes = list(self.inputs.notes)
        tree = read_hierarchy(options.hierarchy, options).tree if options.hierarchy else None
        described, notes = read_descriptions(
            descriptions, options, Taxonomy(()), tree, names_suffice=True
        )
        self.notes += notes
        self._tree = Taxonomy.from_paths(described)
        people = [] if labelled is None else self._peoples_rows(labelled, options, "--labelled")
        if labelled is None and has_labels(self.inputs, options):
            self.notes.append(
                "The file has labels, which stay in a column of their own and guide nothing. If "
                "they are people's and should count, give the file to --labelled too."
            )
        self._keys = {match_key(row.text) for row in self.inputs.rows}
        self.checked = {} if check is None else self._checked(check)
        people = [row for row in people if match_key(row.text) not in self.checked]
        self.labeller = Labeller(self.inputs.rows, people, described, encoders, several=several)

    def _checked(self, check: Source) -> dict[str, Labels]:
        try:
            rows = self._peoples_rows(check, DataOptions(keep_empty_lists=True), str(check))
        except NoLabels:
            return {}
        return {key: row.labels for row in rows if (key := match_key(row.text)) in self._keys}

    def _peoples_rows(self, source: Source, options: DataOptions, name: str) -> list[Row]:
        corpus = read_corpus(source, options, known=self._tree)
        rows = [row for row in corpus.rows if not provenance.is_machine_made(row)]
        rows, notes = as_listed(rows, self._tree)
        answers = {(match_key(row.text), row.labels) for row in rows}
        if len(answers) > len(dict(answers)):
            notes.append("Some copies of a text have different labels, and the last one counts.")
        self.notes += [f"{name}: {note}" for note in corpus.notes + notes]
        return rows

    def planned(self, replies: Replies, most: int) -> Requests:
        chats = islice(self._chats(replies, most), max(0, most - len(replies)))
        lengths = [sum(len(message["content"]) for message in chat) for chat in chats]
        return Requests(len(lengths), sum(lengths) // _CHARACTERS_IN_A_TOKEN)

    def ask(
        self, teacher: Teacher, replies: Replies, most: int, on_reply: Callable[[int, int], None]
    ) -> Requests:
        plan, before = self.planned(replies, most), len(replies)
        failed = teacher.ask(
            self._chats(replies, most),
            plan.count,
            replies,
            lambda: on_reply(len(replies) - before, plan.count),
        )
        if failed:
            self.notes.append(
                f"Requests that failed, and whose texts were passed over: {failed:,}."
            )
        answered = len(replies) - before
        return Requests(answered, plan.tokens * answered // max(plan.count, 1))

    def _chats(self, replies: Replies, most: int) -> Iterator[list[dict]]:
        labeller = self.labeller
        for question in labeller.questions(most):
            if replies.to(question.text) is None:
                yield messages(question, labeller.descriptions, several=labeller.several)

    def labelled(self, replies: Replies | None) -> dict[str, Labelled]:
        """By each text's `match_key`, and without the labels of the check."""
        reader = ReplyReader(self.labeller.labels)
        given = {key: replies.to(key) for key in self._keys} if replies is not None else {}
        read = {key: reader.labels_in(reply) for key, reply in given.items() if reply is not None}
        taught = {key: labels for key, labels in read.items() if labels is not None}
        if len(taught) < len(read):
            self.notes.append(
                f"Replies that are no label, and were left out: {len(read) - len(taught):,} of "
                f"{len(read):,}."
            )
        return self.labeller.labelled(taught)
