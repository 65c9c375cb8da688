"""Writing and reading records, in the protobuf protocol."""

import json
from collections.abc import Callable
from typing import Any

from base import Refusal, Response
from cprotobuf import encode_data
from datahub.exceptions import DatahubException
from datahub.models import TupleRecord
from datahub.proto import datahub_record_proto_pb as messages
from datahub.utils import pb_message_wrap, unwrap_pb_frame

from hub.model import Json, Record, Shard, Topic, Values, now_millis, refusal, require

PROTOBUF = "application/x-protobuf"
MAX_WRITTEN = 10_000
MAX_READ = 1000
MAX_PAGE_BYTES = 4 << 20
MAX_STRING_BYTES = 2 << 20


def unframed(kind: Any, body: bytes) -> Any:
    sent, computed, content = unwrap_pb_frame(body)
    require(body[:4] == b"DHUB" and sent == computed and int.from_bytes(body[8:12]) == len(content), "Bad frame.")
    message = kind()
    message.ParseFromString(content)
    return message


def framed(kind: Any, content: Json) -> Response:
    return Response(200, pb_message_wrap(bytes(encode_data(kind, content))), {"Content-Type": PROTOBUF})


def acknowledgement(failures: list[Json]) -> Response:
    return framed(messages.PutRecordsResponse, {"failed_count": len(failures), "failed_records": failures})


def check_values(topic: Topic, values: Values) -> None:
    if topic.schema is None:
        require(len(values) == 1 and values[0], "A BLOB record has one value, which is not empty.", "MalformedRecord")
        return
    require(all(len(value or b"") <= MAX_STRING_BYTES for value in values), "A string is too long.", "MalformedRecord")
    try:
        TupleRecord(schema=topic.schema, values=values)
    except (DatahubException, ValueError, ArithmeticError) as error:
        raise refusal("MalformedRecord", f"The record is not well-formed: {error}") from error


def append(topic: Topic, values: Values, shard_id: str, key: str, millis: int | None = None) -> None:
    shard = topic.active_shard(shard_id) if shard_id else topic.shard_of(key) if key else topic.active()[0]
    shard.records.append(Record(values, millis or now_millis()))


def publish(topic: Topic, body: bytes, injected: Callable[[], str | None]) -> Response:
    """`injected` may give a code for each record to fail with."""
    entries = unframed(messages.PutRecordsRequest, body).records
    require(0 < len(entries) <= MAX_WRITTEN, f"A request has 1 to {MAX_WRITTEN} records.")
    failures = []
    for index, entry in enumerate(entries):
        # The SDK's attribute cannot tell NULL from empty text.
        values = [vars(data).get("value") for data in entry.data.data]
        try:
            if code := injected():
                raise refusal(code, "The record was turned away.")
            check_values(topic, values)
            append(topic, values, entry.shard_id, entry.partition_key)
        except Refusal as refused:
            error = json.loads(refused.response.body)
            failures.append({"index": index, "error_code": error["ErrorCode"], "error_message": error["ErrorMessage"]})
    return acknowledgement(failures)


def cursor_at(sequence: int) -> str:
    return f"3{sequence:031x}"


def seek(shard: Shard, body: Json) -> Json:
    """Where the SDKs leave the answer open, this is the least helpful one: no cursor is given for the end."""
    kept = range(shard.oldest, len(shard.records))
    match body["Type"]:
        case "OLDEST":
            sequence = shard.oldest
        case "LATEST":
            sequence = max(kept, default=shard.oldest)
        case "SEQUENCE":
            sequence = body["Sequence"]
            require(sequence in kept, "The sequence is out of range.", "SeekOutOfRange")
        case _:
            sequence = next((at for at in kept if shard.records[at].millis >= body["SystemTime"]), -1)
            require(sequence in kept, "The time is out of range.", "SeekOutOfRange")
    millis = shard.records[sequence].millis if sequence in kept else 0
    return {"Cursor": cursor_at(sequence), "Sequence": sequence, "RecordTime": millis}


def read(shard: Shard, body: bytes) -> Response:
    request = unframed(messages.GetRecordsRequest, body)
    require(1 <= request.limit <= MAX_READ, f"The limit is 1 to {MAX_READ}.")
    start = int(request.cursor[1:], 16)
    require(shard.oldest <= start <= len(shard.records), "The cursor has expired.", "InvalidCursor")
    require(shard.state != "CLOSED" or start < len(shard.records), "The shard is sealed.", "InvalidShardOperation")
    entries: list[Json] = []
    size = 0
    for sequence, record in enumerate(shard.records[start : start + request.limit], start):
        data = [{} if value is None else {"value": value} for value in record.values]
        entries += [{"sequence": sequence, "system_time": record.millis, "data": {"data": data}}] * record.count
        size += sum(len(value or b"") for value in record.values)
        if size >= MAX_PAGE_BYTES:
            break
    end = entries[-1]["sequence"] + 1 if entries else start
    page = {"next_cursor": cursor_at(end), "record_count": len(entries), "start_sequence": start}
    return framed(messages.GetRecordsResponse, page | {"records": entries})
