"""Checks signatures with the SDK, and routes DataHub's calls."""

import itertools
import json
import time
from dataclasses import dataclass, field
from email.message import Message
from types import SimpleNamespace
from typing import Any

from base import ACCESS_KEY_ID, ACCESS_KEY_SECRET, SECURITY_TOKEN, Request, Response, StandIn, json_response
from datahub.auth import AliyunAccount
from requests.structures import CaseInsensitiveDict

from hub import connectors, records, subscriptions
from hub.model import Json, Record, Topic, check_name, checked_comment, now_millis, refusal, require

ACTION = "x-datahub-request-action"
MAX_BODY_BYTES = 4 << 20
RECORD_FAULTS = {"throttle_record": "LimitExceeded", "refuse_record": "MalformedRecord"}


@dataclass
class Project:
    comment: str
    topics: dict[str, Topic] = field(default_factory=dict)


def content_of(request: Request) -> Json:
    is_json = request.body and request.headers.get("Content-Type") != records.PROTOBUF
    content: Json = json.loads(request.body) if is_json else {}
    return content


def action_of(request: Request) -> str:
    return str(request.headers.get(ACTION) or content_of(request).get("Action", "")).lower()


def check_signature(request: Request) -> None:
    headers = CaseInsensitiveDict(request.headers.items())
    require(all(name in headers for name in ("Date", "Content-Type", "x-datahub-client-version")), "No such header.")
    sent = headers.get("Authorization")
    account = AliyunAccount(access_id=ACCESS_KEY_ID, access_key=ACCESS_KEY_SECRET)
    account.sign_request(SimpleNamespace(method=request.method, path_url=request.target, headers=headers))
    has_right_token = headers.get("x-datahub-security-token", SECURITY_TOKEN) == SECURITY_TOKEN
    require(sent == headers["Authorization"] and has_right_token, f"The signature {sent} is wrong.", "Unauthorized")


class DataHub(StandIn):
    """Besides the usual faults, `throttle_record` and `refuse_record` strike single records of a write,
    `split_first` splits a shard just before one, and `young_shard` refuses a split, a merge or a read."""

    def __init__(self) -> None:
        super().__init__()
        self.projects: dict[str, Project] = {}
        self.seconds = itertools.count(int(time.time()))

    def describe(self, request: Request) -> str:
        return f"{super().describe(request)} {action_of(request)}".strip()

    def throttled(self, request: Request) -> Response:
        return refusal("LimitExceeded", "The query rate or throughput rate is exceeded.").response

    def failed(self, request: Request) -> Response:
        return refusal("InternalServerError", "The service had an error.").response

    def handle(self, request: Request) -> Response:
        check_signature(request)
        require(len(request.body) <= MAX_BODY_BYTES, "The request is too large.")
        return self.route(request)

    def route(self, request: Request) -> Response:
        result: Response | Json | None
        match request.path.strip("/").split("/"):
            case ["projects", project]:
                result = self.on_project(request, project)
            case ["projects", project, "topics", name] if "RecordType" in content_of(request):
                result = self.create_topic(self.project(project), name, content_of(request))
            case ["projects", project, "topics", name] if request.method == "DELETE":
                require(not self.topic(project, name).connectors, "The topic has connectors.", "OperationDenied")
                del self.project(project).topics[name.lower()]
                result = None
            case ["projects", project, "topics", name, *rest]:
                result = self.on_topic(request, self.topic(project, name), rest)
            case _:
                raise refusal("InvalidUriSpec", "Unknown resource.")
        return result if isinstance(result, Response) else Response() if result is None else json_response(result)

    def project(self, name: str) -> Project:
        require(name.lower() in self.projects, "The specified project name does not exist.", "NoSuchProject")
        return self.projects[name.lower()]

    def topic(self, project: str, name: str) -> Topic:
        topics = self.project(project).topics
        require(name.lower() in topics, "The specified topic name does not exist.", "NoSuchTopic")
        return topics[name.lower()]

    def on_project(self, request: Request, name: str) -> Json | None:
        if request.method == "GET":
            return {"Comment": self.project(name).comment, "CreateTime": 0, "LastModifyTime": 0}
        require(request.method == "POST", "Unknown method.")
        check_name(name, 3, 32)
        require(name.lower() not in self.projects, "The project exists.", "ProjectAlreadyExist")
        self.projects[name.lower()] = Project(checked_comment(content_of(request)))
        return None

    def create_topic(self, project: Project, name: str, body: Json) -> Response:
        require(name.lower() not in project.topics, "The topic exists.", "TopicAlreadyExist")
        project.topics[name.lower()] = Topic(name, body, next(self.seconds))
        return Response(201)

    def on_topic(self, request: Request, topic: Topic, path: list[str]) -> Response | Json | None:
        body = content_of(request)
        match request.method, path, action_of(request):
            case "GET", [], _:
                return topic.describe()
            case "PUT", [], _:
                topic.update(body)
            case "POST", [], "appendfield":
                topic.append_field({"name": body["FieldName"], "type": body["FieldType"]})
            case "GET", ["shards"], _:
                return topic.list_shards()
            case "POST", ["shards", *_], "split" | "merge" | "sub" if self.strikes("young_shard", request):
                raise refusal("InvalidShardOperation", "The shard is too new.")
            case "POST", ["shards"], "split":
                return topic.split(body)
            case "POST", ["shards"], "merge":
                return topic.merge(body)
            case "POST", ["shards"], "extend":
                topic.extend(body)
            case "POST", ["shards"], "pub" if self.discards:
                return records.acknowledgement([])
            case "POST", ["shards"], "pub":
                if self.strikes("split_first", request):
                    first = topic.active()[0]
                    topic.split({"ShardId": first.id, "SplitKey": f"{(first.begin + first.end) // 2:032X}"})
                return records.publish(topic, request.body, lambda: self.record_fault(request))
            case "POST", ["shards", shard], "cursor":
                return records.seek(topic.shard(shard), body)
            case "POST", ["shards", shard], "sub":
                return records.read(topic.shard(shard), request.body)
            case method, ["connectors", *rest], _:
                is_owner = not self.strikes("not_owner", request)
                require(is_owner, "The caller has no permission for this operation.", "NoPermission")
                return connectors.handle(topic, method, rest, body)
            case method, ["subscriptions", *rest], _:
                return subscriptions.handle(topic, method, rest, body)
            case _:
                raise refusal("InvalidUriSpec", "Unknown resource or action.")
        return None

    def record_fault(self, request: Request) -> str | None:
        return next((code for kind, code in RECORD_FAULTS.items() if self.strikes(kind, request)), None)

    def control_call(self, method: str, path: str, body: Json | None = None) -> Any:
        """Makes a JSON call as someone else would, with no signature and no fault."""
        request = Request(method, path, Message(), json.dumps(body or {}).encode())
        return json.loads(self.route(request).body or "null")

    def control_connectors(self, project: str, topic: str, **arguments: Any) -> list[Any]:
        return connectors.control(self.topic(project, topic), **arguments)

    def control_publish(self, project: str, topic: str, rows: list[Json]) -> None:
        """A row has `values`, which are not checked, and may have a `shard`, a `key` and `millis`."""
        for row in rows:
            values = [None if value is None else value.encode() for value in row["values"]]
            records.append(
                self.topic(project, topic), values, row.get("shard", ""), row.get("key", ""), row.get("millis")
            )

    def control_backlog(self, project: str, topic: str, values: list[str], count: int) -> None:
        """Spreads copies of one record over the shards."""
        shards, record = self.topic(project, topic).active(), Record([value.encode() for value in values], now_millis())
        for index, shard in enumerate(shards):
            shard.records += [record] * len(range(index, count, len(shards)))

    def control_batch(self, project: str, topic: str, values: list[str], count: int) -> None:
        """Gives copies of one record one sequence, as a writer in batch mode does."""
        batch = Record([value.encode() for value in values], now_millis(), count)
        self.topic(project, topic).active()[0].records.append(batch)

    def control_enable_schema_registry(self, project: str, topic: str) -> None:
        self.topic(project, topic).has_schema_registry = True

    def control_records(self, project: str, topic: str) -> dict[str, list[list[str | None]]]:
        """The values of each shard's records. Bytes that are not UTF-8 are escaped."""
        return {
            shard.id: [
                [None if value is None else value.decode(errors="backslashreplace") for value in record.values]
                for record in shard.records[shard.oldest :]
            ]
            for shard in self.topic(project, topic).shards.values()
        }

    def control_expire(self, project: str, topic: str, shard: str, before: int | None = None) -> None:
        """Drops the records before a sequence, or else the whole shard."""
        if before is None:
            del self.topic(project, topic).shards[shard]
        else:
            self.topic(project, topic).shard(shard).oldest = before
