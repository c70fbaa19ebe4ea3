"""Asking a language model behind an OpenAI-compatible server."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any
from urllib.parse import urlsplit

from taxotune.errors import InputError, ShownToUsers
from taxotune.inference.serving.hosts import is_loopback
from taxotune.storage.replies import Replies

KEY_VARIABLE = "OPENAI_API_KEY"
TIMEOUT_SECONDS = 120.0
_AT_ONCE = 4
_RETRIES = 2
_MOST_FAILURES_IN_A_ROW = 8
_LONGEST_REPLY = 20_000


class TeacherError(ShownToUsers, OSError):
    """The server was there, and then kept failing."""


class _Failed(Exception):
    """One request got no reply, and another may."""


class Teacher:
    def __init__(self, url: str, model: str) -> None:
        import openai

        try:
            host = urlsplit(url).hostname if url.startswith(("http://", "https://")) else None
        except ValueError:
            host = None
        if not host:
            raise InputError(f"--teacher {url} must be a URL, such as http://localhost:8000/v1.")
        self._url = url
        self._model = model
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self._has_replied = False
        # Neither a redirect nor a proxy for local traffic may take the texts to another server.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_loopback(host))
        self._client = openai.OpenAI(
            base_url=url,
            # The client wants one, and a local server does not.
            api_key=self._key or "none",
            timeout=TIMEOUT_SECONDS,
            max_retries=_RETRIES,
            http_client=http,
        )

    def ask(
        self,
        chats: Iterable[list[dict]],
        count: int,
        replies: Replies,
        on_reply: Callable[[], None],
    ) -> int:
        """Until `count` more replies are stored, or `chats` ends. Returns how many got none."""
        waiting = iter(chats)
        running: set[Future[None]] = set()
        failed = in_a_row = 0
        with self._client, ThreadPoolExecutor(_AT_ONCE) as pool:
            while True:
                # One at a time at first, so that a wrong key or URL costs one request.
                room = min(count, _AT_ONCE if self._has_replied and not in_a_row else 1)
                while len(running) < room and (chat := next(waiting, None)):
                    running.add(pool.submit(self._store_reply, chat, replies))
                if not running:
                    return failed
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for request in done:
                    try:
                        request.result()
                    except _Failed as failure:
                        failed += 1
                        in_a_row += 1
                        if in_a_row >= _MOST_FAILURES_IN_A_ROW:
                            raise TeacherError(
                                f"{in_a_row} requests in a row to {self._url} failed: {failure} "
                                "The replies so far are kept, so run the same command again."
                            ) from None
                    else:
                        count -= 1
                        in_a_row = 0
                        on_reply()

    def _store_reply(self, chat: Any, replies: Replies) -> None:
        replies.add(chat[-1]["content"], self._hidden(self._reply(chat)), self._model)
        self._has_replied = True

    def _reply(self, chat: Any) -> str:
        """Empty where the server answered with something that is no completion."""
        import openai

        try:
            answer: Any = self._client.chat.completions.create(model=self._model, messages=chat)
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise InputError(
                f"{self._url} refuses the key (status {error.status_code}). Put one that it takes "
                f"in the variable {KEY_VARIABLE}."
            ) from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 0)
            said = f"Status {status}: {error.body or 'no reason'}" if status else error.message
            cause = self._hidden(" ".join(said.split()))[:300].rstrip(".") + "."
            is_unreachable = type(error) is openai.APIConnectionError
            if not self._has_replied and (
                is_unreachable or status in (404, 405) or 0 < status < 400
            ):
                raise self._wrong_place(cause) from None
            raise _Failed(cause) from None
        except ValueError:
            return ""
        if isinstance(answer, str) and answer.lstrip().startswith("<") and not self._has_replied:
            raise self._wrong_place("It answers with a web page.")
        try:
            content = answer.choices[0].message.content
        except (AttributeError, LookupError, TypeError):
            return ""
        return content[-_LONGEST_REPLY:] if isinstance(content, str) else ""

    def _wrong_place(self, cause: str) -> InputError:
        return InputError(
            f"--teacher {self._url} does not serve the model {self._model!r}. {cause} Check both; "
            "such a URL usually ends in /v1."
        )

    def _hidden(self, text: str) -> str:
        """A server may quote the key back. One as short as a word is a placeholder."""
        return text.replace(self._key, "[the key]") if len(self._key) > 7 else text
