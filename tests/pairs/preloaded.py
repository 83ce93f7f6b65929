"""A web app that has already used axar when gunicorn forks its workers. `GET /7` answers with a turn and row 7."""

import os

from axar import Agent, Conversation, model, run_batch, use
from axar.middleware import Cache, KeyPool, Limits
from axar.stores import SqliteStore


@use(Cache("cache.db"), KeyPool(["a", "b"], max_concurrent=2), Limits(requests=1000, shared=True))
@model("direct:gpt-4o-mini", api_base=os.environ["MODEL_URL"])
class Shouter(Agent):
    pass


store = SqliteStore("chats.db")
Conversation(Shouter(), "warm-up", store).run("warm-up")
batch = run_batch(Shouter(), [f"row{number}" * 400 for number in range(40)], checkpoint="job.db", progress=False)


def page(number, answer):
    return f"{answer} {batch[int(number)].output}".encode()


def wsgi(environ, start_response):
    number = environ["PATH_INFO"][1:]
    answer = Conversation(Shouter(), number, store).run(f"word{number}")
    start_response("200 OK", [])
    return [page(number, answer)]


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        number = scope["path"][1:]
        answer = await Conversation(Shouter(), number, store).arun(f"word{number}")
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": page(number, answer)})
