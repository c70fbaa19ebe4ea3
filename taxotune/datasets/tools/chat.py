"""Files for tuning chat models: the user gives a text, and the assistant answers with its label."""

from statistics import median
from typing import Any

from taxotune.datasets.formats.table import Table, as_text
from taxotune.datasets.nested import first_value, objects_in, values_of
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import count_words
from taxotune.errors import NoLabels

_CHAT_COLUMNS = ("messages", "conversations", "conversation", "contents")
_ROLES = {"user": "user", "human": "user", "assistant": "reply", "gpt": "reply", "model": "reply"}


def read_chats(table: Table, options: DataOptions, labelled: bool) -> bool:
    if table.has("text"):
        return False
    if table.has("prompt") and table.has("completion"):
        table.text = ("prompt",)
        replies = table.cells_of("completion")
    else:
        column = next((name for name in _CHAT_COLUMNS if _turns(first_value(table, name))), None)
        if column is None:
            return False
        replies = _put_texts(table, column)
    if labelled and not table.has("label"):
        table.put_column("label", replies)
        if not (options.labels or options.levels or options.one_hot):
            _refuse_prose(table, replies)
    return True


def _put_texts(table: Table, column: str) -> list[str]:
    """Add each chat's last message by the user, and return the replies to them."""
    texts = []
    replies = []
    for (number, _), messages in zip(table.records, values_of(table, column), strict=True):
        text = reply = ""
        for role, content in _turns(messages):
            if role == "user" and text:
                table.flag("several messages by the user", number, "only the last is read")
            if role == "user":
                text = content
                reply = ""
            else:
                reply = content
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
