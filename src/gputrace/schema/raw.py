"""The raw record: what agents write and readers yield. Its reference page is made from this."""

from __future__ import annotations

from typing import Literal, NamedTuple

VERSION = 1

FieldType = Literal["string", "int32", "int64", "uint32", "uint64", "float64"]


class Field(NamedTuple):
    type: FieldType
    meaning: str


class Kind(NamedTuple):
    """Each record becomes one row of `table`. A kind with none describes other records.

    If `schema/dataset.py` does not declare that table, it has a column for each of `fields`, and
    ingest fills it with no code of its own.
    """

    meaning: str
    fields: tuple[str, ...]
    attributes: tuple[str, ...] = ()
    table: str | None = None


FIELDS: dict[str, Field] = {
    "kind": Field("string", "What the record is; the only column that must be present."),
    "process": Field("int64", "Any number shared by one process's records, such as its pid."),
    "thread": Field("int64", "Host thread id, the system's where it is known."),
    "end_thread": Field("int64", "The thread on which a whole range ended, if it was another."),
    "start_ns": Field("int64", "Start, or the time of an instant. 0 with `end_ns` 0: never timed."),
    "end_ns": Field("int64", "End. Null or 0 for a call or range that had not ended."),
    "duration_ns": Field("int64", "Only for sources with no timeline, in place of both times."),
    "name": Field("string", "Name as delivered: mangled or not, with any version suffix."),
    "domain": Field("string", "A call's API (`runtime`, `driver`, `internal`, ...); NVTX domain."),
    "correlation_id": Field("int64", "Shared by a call and the work it caused. 0 means none."),
    "return_code": Field("int64", "What a call returned."),
    "device": Field("int32", "Device number within the process."),
    "context": Field("int64", "Context id."),
    "stream": Field("int64", "Stream or queue id."),
    "grid_x": Field("int64", "Grid size in blocks (not work-items)."),
    "grid_y": Field("int32", "As `grid_x`."),
    "grid_z": Field("int32", "As `grid_x`."),
    "block_x": Field("int32", "Block size in threads."),
    "block_y": Field("int32", "As `block_x`."),
    "block_z": Field("int32", "As `block_x`."),
    "registers": Field("int32", "Registers for each thread (vector registers on AMD)."),
    "scalar_registers": Field("int32", "Scalar registers (AMD)."),
    "static_shared_bytes": Field("int32", "Static shared memory for each block, or all of it."),
    "dynamic_shared_bytes": Field("int32", "Dynamic shared memory for each block."),
    "local_bytes": Field("int32", "Local (scratch) memory for each thread."),
    "graph_id": Field("int64", "The graph that the operation ran in."),
    "graph_node_id": Field("int64", "Its node in that graph."),
    "dispatch_id": Field("int64", "Shared by a kernel and its counters, unique in the process."),
    "bytes": Field("int64", "Size of a copy, memset, allocation or pool."),
    "direction": Field("string", "Of a copy: one of the directions below."),
    "source_memory": Field("string", "Memory kind that a copy reads."),
    "memory": Field("string", "Memory kind that is written, set, allocated or released."),
    "source_device": Field("int32", "The device that a peer copy reads."),
    "target_device": Field("int32", "The device that a peer copy writes."),
    "address": Field("uint64", "Address of an allocation or pool."),
    "pool": Field("uint64", "Address of the pool that an allocation came from."),
    "type": Field("string", "The variety of a record, as listed with its kind."),
    "event_id": Field("int64", "The CUDA event that a wait concerns."),
    "marker_id": Field("int64", "Shared by a marker's start, end and data."),
    "category": Field("int64", "NVTX category number."),
    "color": Field("uint32", "ARGB colour."),
    "payload": Field("string", "Payload as exact text: every digit of a number, or JSON."),
    "payload_type": Field("string", "`int32` `int64` `uint32` `uint64` `float` `double` `json`."),
    "input_shapes": Field("string", "An operator's input shapes, a JSON array."),
    "input_types": Field("string", "An operator's input types, a JSON array."),
    "stack_id": Field("int64", "A frame, and so the stack that ends in it. Unique in the process."),
    "parent_stack_id": Field("int64", "The frame that called this one; null for the outermost."),
    "file": Field("string", "A source file. A frame with none has the binary that holds its code."),
    "line": Field("int32", "The line in that file, from 1."),
    "language": Field("string", "Of a frame: `python` or `native`."),
    "module_id": Field("int64", "An instance of PyTorch's `nn.Module`. Unique in the process."),
    "value": Field("float64", "A counter's value."),
    "unit": Field("string", "A counter's base unit, such as `byte`, `ns` or `%`."),
    "offset": Field("int64", "An instruction's place in its GPU function, in bytes."),
    "reason": Field("string", "Why a sampled warp did not go on, such as `long_scoreboard`."),
    "samples": Field("int64", "How many times it was found there for that reason."),
    "count": Field("int64", "How many things a diagnostic concerns."),
    "message": Field("string", "A diagnostic's detail, added to its code's standard text."),
    "attributes": Field("string", "A JSON object for all else. Known keys are listed by kind."),
}

DIRECTIONS = (
    "host_to_device", "device_to_host", "device_to_device", "host_to_host", "peer_to_peer",
)  # fmt: skip
MEMORY_KINDS = (
    "pageable", "pinned", "host", "device", "array", "managed", "device_static", "managed_static",
)  # fmt: skip

GEOMETRY = ("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z")
RESOURCES = (
    "registers", "scalar_registers", "static_shared_bytes", "dynamic_shared_bytes", "local_bytes",
)  # fmt: skip
_TIMES = ("start_ns", "end_ns")
_PLACE = ("device", "context", "stream")
_SITE = ("stack_id", "module_id")
_OP = (
    *_TIMES, "duration_ns", "name", "correlation_id", *_PLACE, "graph_id", "graph_node_id",
    *_SITE, "type",
)  # fmt: skip
_STYLE = ("category", "color", "payload", "payload_type")
_MARKER = ("thread", "start_ns", "marker_id", "name", "domain")

# Every kind may also have `process` and `attributes`.
KINDS: dict[str, Kind] = {
    "header": Kind(
        "Describes the file. It is a row, because tools that rewrite Parquet drop metadata.",
        (),
        ("version", "source_format", "producer"),
    ),
    "process": Kind(
        "Names a process; several are merged. `time_origin_ns` is added to all of its times.",
        ("name",),
        ("pid", "host", "rank", "world_size", "job", "command", "time_origin_ns", "merged_as"),
    ),
    "recorded_window": Kind(
        "A stretch in which a process was recorded, if the file holds several. The time between "
        "two is not idle. `name` is the file that it came from.",
        ("name", *_TIMES),
    ),
    "thread": Kind("Names a host thread.", ("thread", "name")),
    "stream": Kind("Names a stream.", (*_PLACE, "name")),
    "device": Kind(
        "Describes a GPU.",
        ("device", "name"),
        (
            "uuid", "architecture", "compute_major", "compute_minor", "multiprocessors",
            "clock_khz", "memory_bytes", "memory_bandwidth", "l2_bytes", "warp_size",
            "max_threads_per_multiprocessor", "registers_per_multiprocessor",
            "shared_bytes_per_multiprocessor", "driver_version", "cuda_version",
            "max_sm_clock_mhz", "power_limit_watts", "default_power_limit_watts",
        ),
    ),
    "api": Kind(
        "A host call. Its geometry and `bytes` go to its GPU operations if they state none. "
        "A call or an operation may state its site itself, with the fields of a `call_site`.",
        (
            "thread", *_TIMES, "name", "domain", "correlation_id", "return_code", "bytes",
            *GEOMETRY, *_SITE, "type",
        ),
        table="api_calls",
    ),
    "kernel": Kind(
        "A kernel's run on the GPU.",
        (*_OP, *GEOMETRY, *RESOURCES, "dispatch_id"),
        ("collective", "group", "group_size", "group_ranks", "dtype", "in_elements",
         "out_elements", "sequence", "accumulator_registers"),
        table="gpu_ops",
    ),
    "copy": Kind(
        "A copy's run on the GPU. `name` is used only if the direction is unknown.",
        (*_OP, "bytes", "direction", "source_memory", "memory", "source_device", "target_device"),
        table="gpu_ops",
    ),
    "memset": Kind("A memset's run on the GPU.", (*_OP, "bytes", "memory"), table="gpu_ops"),
    "graph": Kind("A whole graph's run, where its nodes were not traced.", _OP, table="gpu_ops"),
    "memory": Kind(
        "`type`: `allocate`, `release`, `pool_create`, `pool_destroy` or `pool_trim`. "
        "`name` is the allocator, if it is not the driver (`torch`).",
        (
            "type", "start_ns", "thread", "name", "correlation_id", *_PLACE, "address", "bytes",
            "memory", "pool",
        ),
        table="memory_events",
    ),
    "sync": Kind(
        "A wait. `type`: `event`, `stream`, `context` or `stream_wait_event`.",
        (*_PLACE, "type", *_TIMES, "event_id", "correlation_id"),
        ("wait_on_stream", "wait_on_correlation_id"),
        table="syncs",
    ),
    "range_start": Kind(
        "The start of an NVTX range.", (*_MARKER, *_STYLE, "input_shapes", *_SITE), table="ranges"
    ),
    "range_end": Kind("Its end, at `start_ns`.", ("thread", "start_ns", "marker_id")),
    "marker_data": Kind("Style and payload of a start or a mark.", ("marker_id", *_STYLE)),
    "category": Kind("Names an NVTX category.", ("domain", "category", "name")),
    "range": Kind(
        "A whole range. `type`: `nvtx`, `annotation`, `op` or `python`. Of two with the same "
        "times, the one with the lower `marker_id` is the outer.",
        (
            "type", "thread", "end_thread", *_TIMES, "name", "domain", *_STYLE, "input_shapes",
            "input_types", "marker_id", *_SITE,
        ),
        ("input_values", "input_strides", "sequence", "op_id", "address"),
        table="ranges",
    ),
    "mark": Kind(
        "An instant. `type` is as for a range.", ("type", *_MARKER, *_STYLE), table="marks"
    ),
    "frame": Kind(
        "A node of the tree of stacks. `name` is the function. A native frame's `address` is its "
        "offset in its binary. Each window of a process repeats the frames that it uses.",
        ("stack_id", "parent_stack_id", "name", "file", "line", "language", "address"),
    ),
    "module": Kind(
        "Names a module by its path in the model. The outermost has the name of its class.",
        ("module_id", "name"),
        ("class", "model"),
    ),
    "call_site": Kind(
        "The stack and the innermost module of a call, by `correlation_id`. Or those of a graph's "
        "node, by `graph_node_id`, with the thread and time of its capture. `type` is its pass, "
        "if known. It is `backward` if autograd's thread made the call: the stack then begins "
        "with that of the thread that waited for it.",
        ("correlation_id", "graph_node_id", "stack_id", "module_id", "type", "thread", "start_ns"),
    ),
    "host_sample": Kind(
        "A thread's stack at one instant.", ("thread", "start_ns", "stack_id"), table="host_samples"
    ),
    "os_call": Kind(
        "A call to the operating system.",
        ("thread", "name", *_TIMES, "return_code", "stack_id"),
        table="os_calls",
    ),
    "library_folder": Kind(
        "A folder, `name`, that holds an interpreter's library or its installed packages.",
        ("name",),
    ),
    "learning": Kind(
        "A stretch in which operators or native frames were recorded, or PC sampling started. "
        "These slow the host.",
        _TIMES,
        table="learning_windows",
    ),
    "overhead": Kind(
        "Time that the profiler itself took.", ("thread", "name", *_TIMES), table="overheads"
    ),
    "counter": Kind(
        "A metric `name` of a kernel (by `dispatch_id`, else `correlation_id`) or at a time. "
        "A value that is not a number is in `payload`.",
        ("name", "value", "unit", "payload", "dispatch_id", "correlation_id", "device", *_TIMES),
        table="counters",
    ),
    "pc_sample": Kind(
        "The PC samples of one instruction of the GPU function `name`, for one reason. It has no "
        "time. Several records of one instruction and reason add up.",
        ("device", "name", "file", "line", "offset", "reason", "samples", "local_bytes"),
        table="pc_samples",
    ),
    "diagnostic": Kind(
        "Something that was dropped or repaired. `name` is its code; counts of one code add up.",
        ("name", "count", "message"),
    ),
}  # fmt: skip
