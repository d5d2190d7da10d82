"""ONNX Runtime behind FastAPI, made as fast as it goes: serve_peer.py MODEL.onnx PORT.

The handler is asynchronous and takes the raw body, so there is no thread pool and no validation. It uses
orjson, uvloop and httptools, and logs nothing. Processes that are given one port share its connections.
"""

import socket
import sys

import numpy
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

JSON_SIZE = "inference-header-content-length"

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
output_names = [session.get_outputs()[0].name]


async def infer(request: Request) -> Response:
    body, json_size = await request.body(), request.headers.get(JSON_SIZE)
    given = orjson.loads(body[: int(json_size)] if json_size else body)["inputs"][0]
    if json_size:
        data = numpy.frombuffer(body, numpy.float32, offset=int(json_size))
    else:
        data = numpy.fromiter(given["data"], numpy.float32, len(given["data"]))
    (result,) = session.run(output_names, {given["name"]: data.reshape(given["shape"])})
    output = {"name": output_names[0], "datatype": "FP32", "shape": result.shape}
    output |= {"parameters": {"binary_data_size": result.nbytes}} if json_size else {"data": result.ravel()}
    text = orjson.dumps({"model_name": "model", "outputs": [output]}, option=orjson.OPT_SERIALIZE_NUMPY)
    if json_size:
        return Response(text + result.tobytes(), headers={JSON_SIZE: str(len(text))})
    return Response(text, media_type="application/json")


app = FastAPI(openapi_url=None)
app.add_api_route("/v2/models/model/infer", infer, methods=["POST"])
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])), reuse_port=True)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
quiet = {"access_log": False, "log_level": "error", "server_header": False, "date_header": False}
config = uvicorn.Config(app, loop="uvloop", http="httptools", proxy_headers=False, **quiet)
uvicorn.Server(config).run([listener])
