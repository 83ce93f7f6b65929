"""What a request does to a conversation: begin a turn, answer its calls, carry it on, or only follow it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from axar._declare.spec import spec_of
from axar._launch.start import Start
from axar.conversation import Conversation
from axar.conversation._served import InvalidAnswer, Served
from axar.errors import ConflictError, InputError
from axar.messages import Message, PendingCall
from axar.serve._answers import Answers, answers_in
from axar.serve._ask import Ask, Said
from axar.serve._exchange import Ending, Exchange
from axar.serve._failures import Refusal
from axar.serve._following import Following, LastTurn
from axar.serve._job import Job, OpenStream, running
from axar.serve._thread import Thread

MayApprove = Callable[[PendingCall], Awaitable[bool]]
# A request that regenerates writes twice, so its twin can lose to it twice.
_MOST_CONFLICTS = 2
_NO_LINKS = "An attachment must come with its bytes, as a base64 data URL. Links are not fetched."


class Chat:
    """A conversation, for the time of one request.

    Attributes:
        jobs: The turns that the request has begun.
    """

    def __init__(self, conversation: Conversation[Any, Any]) -> None:
        self.jobs: list[Job] = []
        self._agent = conversation.agent
        self._served = Served(conversation)
        self._shape = spec_of(conversation.agent)._shape
        self._last_turn = LastTurn(self._served, self.thread, self._carry_on)

    async def thread(self) -> Thread:
        return Thread(await self._served.standing(), self._shape)

    async def respond(self, ask: Ask, may_approve: MayApprove) -> Following:
        for _ in range(_MOST_CONFLICTS):
            # If the same request got there first, as after a double click, this one then follows its turn.
            with suppress(ConflictError):
                return await self._respond(ask, may_approve)
        return await self._respond(ask, may_approve)

    async def reconnect(self) -> Following | None:
        """The turn that a client has missed, if there is one."""
        thread = await self.thread()
        standing = thread.standing
        if not thread.exchanges or not (standing.running or standing.was_killed or thread.is_unseen):
            return None
        return self._last_turn.follow(thread)

    async def stop(self) -> None:
        """A turn that this process has claimed has stopped when this returns. Any other stops within a second or so."""
        job = running.get(await self._served.ask_to_stop() or "")
        if job and job.task:
            job.stop()
            await asyncio.wait([job.task])

    async def _respond(self, ask: Ask, may_approve: MayApprove) -> Following:
        thread = await self.thread()
        answers = answers_in(ask, thread)
        said = ask.said
        known = thread.find(said.id) if said else None
        is_same = bool(said and known and _is_the_message_of(known, said))
        if said and known and _is_to_be_answered_anew(ask, thread, known, is_same):
            return await self._say(thread, said, ask, replacing=known)
        if said and not is_same and not ask.has_replies:
            if answers.approve:
                raise Refusal(400, "input", "Send the approval first, and then the new message.")
            return await self._say(thread, said, ask)
        if answers.calls:
            return await self._resume(thread, answers, may_approve)
        if said and known is None:
            return await self._say(thread, said, ask)
        if not thread.exchanges:
            return Following.of_ended(thread, Exchange("", None, ending=Ending("answered")))
        if known and known is not thread.last:
            return Following.of_ended(thread, known)
        if known and known.is_unfinished and not thread.standing.running:
            return Following.of_job(await self._carry_on(thread))
        return self._last_turn.follow(thread)

    async def _say(self, thread: Thread, said: Said, ask: Ask, replacing: Exchange | None = None) -> Following:
        # The message is validated first, so that a bad one takes nothing back.
        if said.has_links:
            raise Refusal(400, "input", _NO_LINKS)
        try:
            start = Start(self._agent, spec_of(self._agent)._input.from_text(said.text), said.attachments)
        except InputError as error:
            raise Refusal(400, "input", str(error)) from None
        if replacing and replacing.message:
            await self._served.rewind_to(replacing.message)
            thread = await self.thread()
        origin = {"id": said.id, "digest": said.digest, "run": ask.run_id}
        job = Job(self._served, self._shape, thread, Message.user(said.text, *said.attachments), origin)
        return Following.of_job(await self._begin(job, partial(self._served.say, start)))

    async def _resume(self, thread: Thread, answers: Answers, may_approve: MayApprove) -> Following:
        job = Job(self._served, self._shape, thread, answered=answers.calls)
        resume = partial(
            self._served.resume,
            approve=answers.approve,
            deny=answers.deny,
            results=answers.results,
            arguments=answers.arguments,
        )
        try:
            await self._check_approvals(thread, answers, may_approve)
            return Following.of_job(await self._begin(job, resume), is_resumed=True)
        except InvalidAnswer as error:
            raise Refusal(400, "input", str(error).removeprefix("resume: ")) from None

    async def _check_approvals(self, thread: Thread, answers: Answers, may_approve: MayApprove) -> None:
        approved = (call for call in answers.calls if call.id in answers.approve)
        for call in approved:
            changes = answers.arguments[call.id]
            to_run = await self._served.as_changed(call, changes, thread.standing) if changes else call
            if not await may_approve(to_run):
                raise Refusal(403, "forbidden", "You may not approve this call.")

    async def _carry_on(self, thread: Thread) -> Job:
        return await self._begin(Job(self._served, self._shape, thread), self._served.resume)

    async def _begin(self, job: Job, open_stream: OpenStream) -> Job:
        self.jobs.append(job)
        await job.begin(open_stream)
        return job


def _is_the_message_of(exchange: Exchange, said: Said) -> bool:
    """After a reload a client has the stored words, which middleware or a typed input may have changed."""
    if said.digest == exchange.origin.get("digest"):
        return True
    return exchange.message is not None and said.digest == Said.stored(said.id, exchange.message).digest


def _is_to_be_answered_anew(ask: Ask, thread: Thread, known: Exchange, is_same: bool) -> bool:
    is_last = known is thread.last
    # A front end's "try again" button regenerates too. A turn with no answer yet is carried on, so no tool runs twice.
    if is_same and is_last and (thread.standing.running or known.ending != Ending("answered")):
        return False
    if ask.regenerates is not None:
        return ask.regenerates
    # The protocol has not said. If the client got the answer and now comes without it, it wants another.
    was_delivered = not thread.standing.is_unseen(known.message) and known.origin.get("run") != ask.run_id
    return is_same and is_last and was_delivered
