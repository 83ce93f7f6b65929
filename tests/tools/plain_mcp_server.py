"""An MCP server on stdio with no SDK, so that it can say what servers in other languages do.

Its argument is JSON: the pages of its list by cursor, with the first under "start". A call gives back its arguments as
structured content, with the blocks in the argument `blocks` as its content. Two tools are different: `pid` gives the
process id, and `die` ends the process. It starts far sooner than a server on the SDK.
"""

import json
import os
import sys
import time

PAGES = json.loads(sys.argv[1])


def answer(method, params):
    if method == "initialize":
        about = {"name": "plain", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        page = PAGES.get(params.get("cursor", "start"))
        return {"result": page} if page else {"error": {"code": -32602, "message": "Invalid cursor"}}
    if method == "tools/call" and params["name"] == "die":
        os._exit(1)
    if method == "tools/call" and params["name"] == "pid":
        return {"result": {"content": [{"type": "text", "text": str(os.getpid())}]}}
    if method == "tools/call":
        arguments = params["arguments"]
        return {"result": {"content": arguments.pop("blocks", []), "structuredContent": arguments}}
    return {"error": {"code": -32601, "message": "Method not found"}}


print("A banner that is no JSON", flush=True)
print("A log line", file=sys.stderr, flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
time.sleep(int(os.environ.get("LINGER", 0)))
