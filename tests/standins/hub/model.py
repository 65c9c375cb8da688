"""Topics and their shards, within DataHub's documented limits."""

import hashlib
import itertools
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any

from base import Refusal, json_response
from datahub.models import RecordSchema

Json = dict[str, Any]
Values = list[bytes | None]

LAST_HASH_KEY = 2**128 - 1
MAX_ACTIVE_SHARDS = 256
MAX_SHARDS = 512
STATUSES = {"NoSuch": 404, "Unauthorized": 403, "NoPermission": 403, "LimitExceeded": 429, "InternalServerError": 500}


def refusal(code: str, message: str) -> Refusal:
    status = next((status for start, status in STATUSES.items() if code.startswith(start)), 400)
    return Refusal(json_response({"ErrorCode": code, "ErrorMessage": message}, status))


def require(condition: object, message: str, code: str = "InvalidParameter") -> None:
    if not condition:
        raise refusal(code, message)


def check_name(name: str, shortest: int = 1, longest: int = 128) -> None:
    require(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and shortest <= len(name) <= longest, f"Invalid name {name}.")


def checked_comment(body: Json) -> str:
    comment: str = body.get("Comment", "")
    require(0 < len(comment.encode()) <= 1024, "A comment has 1 to 1024 bytes.")
    return comment


def now_millis() -> int:
    return int(time.time() * 1000)


@dataclass
class Record:
    values: Values
    millis: int
    count: int = 1
    """In batch mode, several records share one sequence."""


@dataclass
class Shard:
    id: str
    begin: int
    end: int
    parents: list[str] = field(default_factory=list)
    state: str = "OPENING"
    """A shard is open once it has been listed."""
    records: list[Record] = field(default_factory=list)
    oldest: int = 0
    """The records before this sequence have expired."""

    def describe(self) -> Json:
        keys = {"BeginHashKey": f"{self.begin:032X}", "EndHashKey": f"{self.end:032X}"}
        return {"ShardId": self.id, "State": self.state, "ParentShardIds": self.parents} | keys


class Topic:
    def __init__(self, name: str, body: Json, created: int) -> None:
        check_name(name)
        require(body["RecordType"] in ("TUPLE", "BLOB"), "Invalid record type.")
        require(1 <= body["ShardCount"] <= MAX_ACTIVE_SHARDS, "Invalid shard count.")
        self.name, self.created = name, created
        self.expand_mode: str = body.get("ExpandMode", "")
        self.has_schema_registry = False
        self.update(body)
        self.schema: Any = None
        """The SDK's RecordSchema, or None for a BLOB topic."""
        if body["RecordType"] == "TUPLE":
            self.schema = RecordSchema()
            for definition in json.loads(body["RecordSchema"])["fields"]:
                self.append_field(definition)
        self.shards: dict[str, Shard] = {}
        self.shard_ids = itertools.count()
        bounds = [LAST_HASH_KEY * index // body["ShardCount"] for index in range(body["ShardCount"] + 1)]
        for begin, end in itertools.pairwise(bounds):
            self.add_shard(begin, end, [])
        self.subscriptions: dict[str, Any] = {}
        self.connectors: dict[str, Any] = {}

    def update(self, body: Json) -> None:
        require(1 <= body["Lifecycle"] <= 7, "The life cycle is 1 to 7 days.")
        self.comment, self.days = checked_comment(body), body["Lifecycle"]

    def append_field(self, definition: Json) -> None:
        require(self.schema, "A BLOB topic has no fields.", "OperationDenied")
        check_name(definition["name"])
        taken = ["system_time", *(known.name.lower() for known in self.schema.field_list)]
        require(definition["name"].lower() not in taken, f"The field name {definition['name']} is taken.")
        self.schema.add_field(RecordSchema.from_json({"fields": [definition]}).field_list[0])

    def describe(self) -> Json:
        kind = {"RecordType": "TUPLE", "RecordSchema": self.schema.to_json_string()} if self.schema else {}
        return {
            "RecordType": "BLOB",
            "ShardCount": len(self.active()),
            "Lifecycle": self.days,
            "Comment": self.comment,
            "ExpandMode": self.expand_mode,
            "EnableSchemaRegistry": self.has_schema_registry,
            "CreateTime": self.created,
            "LastModifyTime": self.created,
        } | kind

    def list_shards(self) -> Json:
        listed = [shard.describe() for shard in self.shards.values()]
        for shard in self.active():
            shard.state = "ACTIVE"
        return {"Shards": listed, "Protocol": "http1.1", "Interval": 300000}

    def active(self) -> list[Shard]:
        return [shard for shard in self.shards.values() if shard.state != "CLOSED"]

    def shard(self, shard_id: str) -> Shard:
        require(shard_id in self.shards, "The specified shard does not exist.", "NoSuchShard")
        return self.shards[shard_id]

    def active_shard(self, shard_id: str) -> Shard:
        require(self.shard(shard_id).state != "CLOSED", "The specified shard is not active.", "InvalidShardOperation")
        return self.shards[shard_id]

    def shard_of(self, partition_key: str) -> Shard:
        require(self.expand_mode != "extend", "A topic in extend mode takes no partition key.")
        point = int(hashlib.md5(partition_key.encode()).hexdigest(), 16)
        return next(shard for shard in self.active() if shard.begin <= point <= shard.end)

    def add_shard(self, begin: int, end: int, parents: list[Shard]) -> Json:
        for parent in parents:
            parent.state = "CLOSED"
        shard = Shard(str(next(self.shard_ids)), begin, end, [parent.id for parent in parents])
        self.shards[shard.id] = shard
        return shard.describe()

    def check_room(self, more: int) -> None:
        has_room = len(self.active()) < MAX_ACTIVE_SHARDS and len(self.shards) + more <= MAX_SHARDS
        require(has_room, "Too many shards.", "OperationDenied")

    def split(self, body: Json) -> Json:
        require(self.expand_mode != "extend", "A topic in extend mode cannot be split.", "OperationDenied")
        self.check_room(2)
        shard, key = self.active_shard(body["ShardId"]), int(body["SplitKey"], 16)
        require(len(body["SplitKey"]) == 32 and shard.begin < key < shard.end, "The key range is invalid.")
        return {"NewShards": [self.add_shard(shard.begin, key, [shard]), self.add_shard(key, shard.end, [shard])]}

    def merge(self, body: Json) -> Json:
        require(self.expand_mode != "extend", "A topic in extend mode cannot be merged.", "OperationDenied")
        pair = sorted((self.active_shard(body[name]) for name in ("ShardId", "AdjacentShardId")), key=lambda s: s.begin)
        require(pair[0].end == pair[1].begin, "The shards are not adjacent.")
        return self.add_shard(pair[0].begin, pair[1].end, pair)

    def extend(self, body: Json) -> None:
        require(self.expand_mode == "extend", "The topic is not in extend mode.", "OperationDenied")
        require(len(self.active()) < body["ShardNumber"] <= MAX_ACTIVE_SHARDS, "Invalid shard number.")
        while len(self.active()) < body["ShardNumber"]:
            self.add_shard(LAST_HASH_KEY, LAST_HASH_KEY, [])
