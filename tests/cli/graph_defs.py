"""Spells small GraphDefs in protobuf's JSON mapping."""

import base64
import json


def b64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def shape(*dims):
    return {"dim": [{"size": str(size)} for size in dims]}


def node(name, op, *inputs, **attrs):
    return {"name": name, "op": op, "input": list(inputs), "attr": attrs}


def placeholder(name, *dims, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype={"type": dtype}, shape={"shape": shape(*dims)})


def const(name, dtype, dims, **values):
    return node(name, "Const", value={"tensor": {"dtype": dtype, "tensorShape": shape(*dims), **values}})


def graph_def(*nodes, **fields):
    return json.dumps({"node": nodes, **fields})
