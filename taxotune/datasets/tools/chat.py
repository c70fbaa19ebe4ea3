"""Files for tuning chat models: the user gives a text, and the assistant answers with its label."""

from statistics import median
from typing import Any

from taxotune.datasets.formats.table import Table, as_text
from taxotune.datasets.label_cells import as_score
from taxotune.datasets.nested import first_value, objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import count_words
from taxotune.errors import NoLabels

_CHAT_COLUMNS: tuple[str, ...] = ("messages", "conversations", "conversation", "contents")
# TRL cuts a chat in two.
_CHAT_COLUMNS += ("prompt", "completion", "chosen")
_ROLES = {"user": "user", "human": "user", "assistant": "reply", "gpt": "reply", "model": "reply"}


def read_chats(table: Table, options: DataOptions, labelled: bool) -> bool:
    if table.has("text"):
        return False
    reply = next((name for name in ("completion", "chosen") if table.has(name)), None)
    if table.has("prompt") and reply and not _turns(first_value(table, "prompt")):
        table.text = ("prompt",)
        replies = table.cells_of(reply)
    else:
        columns = [name for name in _CHAT_COLUMNS if _turns(first_value(table, name))]
        if not columns:
            return False
        replies = _put_texts(table, columns)
    # In TRL's unpaired preferences, the label says whether the completion is a good one.
    verdicts = [cell.casefold() for cell in table.cells_of("label")]
    is_judged = reply and not options.labels and set(verdicts) <= {"true", "false"}
    if labelled and (is_judged or not table.has("label")):
        table.left_out |= {
            i: "a bad completion" for i, one in enumerate(verdicts) if one == "false"
        }
        table.put_column("label", replies)
        if not (options.labels or options.levels or options.one_hot):
            _refuse_prose(table, replies)
    return True


def _put_texts(table: Table, columns: list[str]) -> list[str]:
    """Add the user's message before each chat's last reply that counts, and return the replies."""
    texts = []
    replies = []
    chats = zip(*(values_of(table, column) for column in columns), strict=True)
    for (number, _), parts in zip(table.records, chats, strict=True):
        exchanges: list[list[str]] = []
        for role, content in (turn for part in parts for turn in _turns(part)):
            if role == "user":
                exchanges.append([content, ""])
            elif exchanges and role == "reply":
                exchanges[-1][1] = content
            elif exchanges[1:] and not exchanges[-1][1]:
                exchanges.pop()
        if exchanges[1:]:
            table.flag("several messages by the user", number, "only the last is read")
        text, reply = exchanges[-1] if exchanges else ("", "")
        texts.append(text)
        replies.append(reply)
    table.put_column("text", texts)
    table.settled = table.settled | {"text", "label"}
    return replies


def _turns(messages: Any) -> list[tuple[str, str]]:
    """The messages of the user and the assistant, as OpenAI, ShareGPT or Gemini write them."""
    turns = []
    for message in objects_in(messages):
        role = _ROLES.get(as_text(message.get("role") or message.get("from")).casefold())
        content = message.get("content") or message.get("value") or message.get("parts")
        if parts := objects_in(content):
            content = "\n".join(as_text(part["text"]) for part in parts if part.get("text"))
        if role == "reply" and as_score(message.get("weight")) == 0:
            role = "a reply not to learn from"
        if role:
            turns.append((role, as_text(content)))
    return turns


def _refuse_prose(table: Table, replies: list[str]) -> None:
    different = {reply for reply in replies if reply.strip() and reply.lstrip()[0] not in "[{"}
    if len(different) > len(replies) * 0.7 and median(map(count_words, different)) > 4:
        raise NoLabels(
            f"{table.name}: the assistant's replies are prose, not labels. Make each reply the "
            "label alone, or name a field that holds the labels with --label."
        )
