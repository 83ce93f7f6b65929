"""Each framework, used as its own docs advise. A contender takes the server's URL and a job, and gives the function
that does the job once, or `None` if it has no such feature. Imports are local, since start-up is measured too."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from benchmarks.speed.task import KEY, MODEL, RULES, Invoice, lookup

Once = Callable[[str], Awaitable[Any]]


def axar_agent(name: str, url: str, *tools: Any) -> Any:
    from axar import Agent, model, system_prompt, toolset

    @model(f"{name}:{MODEL}", api_base=url, api_key=KEY)
    @system_prompt(RULES)
    @toolset(*tools)
    class Reader(Agent[str, Invoice]):
        pass

    return Reader()


def axar(name: str, url: str, job: str) -> Once:
    agent = axar_agent(name, url, *[lookup] * (job == "tools"))

    async def streamed(text: str) -> Any:
        async with agent.astream(text) as stream:
            partials = sum([1 async for _ in stream])
        assert partials > 100
        return stream.result.output

    return streamed if job == "stream" else agent.arun


def by_hand(job: str, send: Callable[..., Awaitable[dict[str, Any]]]) -> Once:
    """The least that a loop can do: no repair, no retries and no partial values."""
    schema = {"name": "Invoice", "schema": Invoice.model_json_schema()}
    options: dict[str, Any] = {"response_format": {"type": "json_schema", "json_schema": schema}}
    if job == "tools":
        parameters = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
        options["tools"] = [{"type": "function", "function": {"name": "lookup", "parameters": parameters}}]
    if job == "stream":
        options |= {"stream": True, "stream_options": {"include_usage": True}}

    async def once(text: str) -> Invoice:
        messages = [{"role": "system", "content": RULES}, {"role": "user", "content": text}]
        while (reply := await send(messages=messages, **options)).get("tool_calls"):
            call = reply["tool_calls"][0]
            result = await lookup(**json.loads(call["function"]["arguments"]))
            messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
        return Invoice.model_validate_json(reply["content"])

    return once


def bare_aiohttp(url: str, job: str) -> Once:
    import aiohttp

    session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"})

    async def send(**body: Any) -> Any:
        async with session.post(f"{url}/chat/completions", json={"model": MODEL, **body}) as response:
            if not body.get("stream"):
                return (await response.json())["choices"][0]["message"]
            events = [json.loads(line[6:]) async for line in response.content if line.startswith(b"data: {")]
            return {"content": "".join(c["delta"].get("content") or "" for e in events for c in e["choices"])}

    return by_hand(job, send)


def bare_litellm(url: str, job: str) -> Once:
    import litellm

    async def send(**body: Any) -> Any:
        response = await litellm.acompletion(model=f"openai/{MODEL}", api_base=url, api_key=KEY, **body)
        if not body.get("stream"):
            return response.choices[0].message.model_dump(exclude_none=True)
        return {"content": "".join([c.delta.content or "" async for chunk in response for c in chunk.choices])}

    return by_hand(job, send)


def pydantic_ai(url: str, job: str) -> Once:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key=KEY))
    agent = Agent(model, output_type=Invoice, instructions=RULES, tools=[lookup] * (job == "tools"))

    async def once(text: str) -> Any:
        if job != "stream":
            return (await agent.run(text)).output
        async with agent.run_stream(text) as result:
            return [item async for item in result.stream_output()][-1]

    return once


def instructor(url: str, job: str) -> Once | None:
    import instructor
    from openai import AsyncOpenAI

    client = instructor.from_openai(AsyncOpenAI(base_url=url, api_key=KEY))

    async def once(text: str) -> Any:
        messages = [{"role": "system", "content": RULES}, {"role": "user", "content": text}]
        if job != "stream":
            return await client.create(model=MODEL, response_model=Invoice, messages=messages)
        partials = client.create_partial(model=MODEL, response_model=Invoice, messages=messages)
        return [item async for item in partials][-1]

    return None if job == "tools" else once


def openai_agents(url: str, job: str) -> Once:
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=url, api_key=KEY))
    tools = [function_tool(lookup)] if job == "tools" else []
    agent = Agent("Reader", instructions=RULES, model=model, output_type=Invoice, tools=tools)

    async def once(text: str) -> Any:
        if job != "stream":
            return (await Runner.run(agent, text, max_turns=24)).final_output
        result = Runner.run_streamed(agent, text)
        async for _ in result.stream_events():  # Text only: it has no partial values.
            pass
        return result.final_output

    return once


def agno(url: str, job: str) -> Once | None:
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    model = OpenAIChat(id=MODEL, base_url=url, api_key=KEY)
    tools = [lookup] if job == "tools" else None
    agent = Agent(model=model, instructions=RULES, output_schema=Invoice, tools=tools, telemetry=False)

    async def once(text: str) -> Any:
        return (await agent.arun(text)).content

    return None if job == "stream" else once  # With an output schema it does not stream the request.


OURS = {
    "aiohttp + json + pydantic": bare_aiohttp,
    "axar, direct:": partial(axar, "direct"),
    "axar, LiteLLM": partial(axar, "openai"),
    "bare LiteLLM": bare_litellm,
}
PEERS = {"pydantic-ai": pydantic_ai, "instructor": instructor, "openai-agents": openai_agents, "agno": agno}
