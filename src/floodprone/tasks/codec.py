"""Task arguments and results as JSON, with arrays and files set aside as blobs.

Only plain data, arrays and floodprone's own dataclasses and settings pass. Nothing is pickled.
"""

import base64
import json
import math
import mmap
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.store.blobs import Blob, Stored
from floodprone.store.records import Store, blob_key
from floodprone.tasks.stored_types import fields_of, is_record_type, restore, stored_name
from floodprone.tasks.task import Call

Json = Any
TAG = "$"
INLINE_BYTES = 512

_Arrays = dict[int, tuple[Array, Json]]
"""The arrays met so far, by identity. Calls often share one, and hashing it for each would take long."""


def dumps(tree: Json) -> bytes:
    return json.dumps(tree, separators=(",", ":"), check_circular=False).encode()


def encode(value: Any, store: Store) -> Json:
    """`value` as a JSON tree, in which every object carries a tag. Its blobs are now in `store`."""
    return _encode(value, store, {})


def _encode(value: Any, store: Store, arrays: _Arrays) -> Json:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [_encode(item, store, arrays) for item in value]
    if isinstance(value, tuple):
        return {TAG: "tuple", "of": [_encode(item, store, arrays) for item in value]}
    if isinstance(value, dict):
        return {TAG: "dict", "of": _encode_named(value, store, arrays)}
    if isinstance(value, np.ndarray):
        if id(value) not in arrays:
            arrays[id(value)] = value, _encode_array(value, store)
        return arrays[id(value)][1]
    if isinstance(value, Blob):
        return {TAG: "blob", "digest": store.put_blob(value).digest, "size": value.size}
    if isinstance(value, Stored):
        if value.reference is None:
            value.reference = _encode_stored(value.get(), store)
        return value.reference
    if isinstance(value, Call):
        arguments = _encode_named(value.arguments, store, arrays)
        return {TAG: "call", "kind": value.kind, "stage": value.stage, "lane": value.lane, "of": arguments}
    kind: type = type(value)
    if is_record_type(kind):
        fields = _encode_named(fields_of(value), store, arrays)
        return {TAG: "record", "type": stored_name(kind), "of": fields}
    raise TypeError(f"a {type(value).__name__} cannot pass between tasks")


def _encode_named(named: dict[Any, Any], store: Store, arrays: _Arrays) -> Json:
    """Pairs in place of an object, so that no key of the user's is ever taken for a tag."""
    return [[_encode(key, store, arrays), _encode(item, store, arrays)] for key, item in named.items()]


def _encode_array(array: Array, store: Store) -> Json:
    if array.dtype.hasobject or array.dtype.fields:
        raise TypeError("only arrays of plain numbers or text can pass between tasks")
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    node = {TAG: "array", "dtype": array.dtype.str, "shape": list(array.shape)}
    if array.nbytes <= INLINE_BYTES:
        return node | {"data": base64.b64encode(data).decode()}
    return node | {"digest": store.put_bytes(data).digest}


def _encode_stored(value: Any, store: Store) -> Json:
    tree = encode(value, store)
    if isinstance(value, np.ndarray):
        return {TAG: "deferred", "of": tree}
    if any(node[TAG] == "call" for node in nodes(tree)):
        raise TypeError("a call inside a stored value would never be run")
    return {TAG: "stored", "digest": store.put_bytes(dumps(tree)).digest}


def decode(tree: Json, store: Store) -> Any:
    """The inverse of `encode`. Arrays are private copies, read from disk as they are touched."""
    if isinstance(tree, list):
        return [decode(item, store) for item in tree]
    if not isinstance(tree, dict):
        return tree
    match tree[TAG]:
        case "tuple":
            return tuple(decode(tree["of"], store))
        case "dict":
            return dict(decode(tree["of"], store))
        case "array":
            return _decode_array(tree, store)
        case "blob":
            return store.blob(tree["digest"], tree["size"])
        case "deferred":
            return Stored.deferred(partial(decode, tree["of"], store), tree)
        case "stored":
            return Stored.deferred(cache(lambda: decode(_stored_tree(tree, store), store)), tree)
        case "record":
            return restore(tree["type"], dict(decode(tree["of"], store)))
    raise ValueError(f"cannot decode a '{tree[TAG]}'")


def _decode_array(node: Json, store: Store) -> Array:
    data: bytearray | mmap.mmap
    if "data" in node:
        data = bytearray(base64.b64decode(node["data"]))
    else:
        with store.local_path(blob_key(node["digest"])).open("rb") as file:
            # A mapping holds a file descriptor, which is worth it only for a large array.
            small = math.prod(node["shape"]) < 1 << 17
            data = bytearray(file.read()) if small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return np.frombuffer(data, node["dtype"]).reshape(node["shape"])


def _stored_tree(node: Json, store: Store) -> Json:
    return json.loads(store.local_path(blob_key(node["digest"])).read_bytes())


def nodes(tree: Json) -> Iterator[Json]:
    """Every tagged object in a tree."""
    waiting = [tree]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict):
            yield item
            waiting.append(item.get("of"))


def collect_digests(tree: Json, store: Store, found: set[str]) -> None:
    """Add every blob that `tree` needs, directly or through a stored value, to `found`."""
    for node in nodes(tree):
        if "digest" in node and node["digest"] not in found:
            found.add(node["digest"])
            if node[TAG] == "stored":
                collect_digests(_stored_tree(node, store), store, found)
