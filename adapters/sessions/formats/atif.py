"""ATIF: one trajectory as a JSON object, with its subagents inside it or in files beside it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..model import Message, Record, Role
from .blocks import injected, messages, result, thinking
from .documents import document, keys
from .fields import Object, apart, digest, fields, listed, moment, string, usage_with_cache
from .images import image_file
from .kinds import Bundle, Bundled, Unreadable
from .tools import call


class Atif(Bundle):
    name = "ATIF"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        found = keys(path)
        return found >= {"steps.item.step_id", "steps.item.source"} or ("schema_version" in found and b'"ATIF-' in head)

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        trajectory, main = document(path), _main_trajectory(path)
        header = Record(session=_name(trajectory))
        for loaded in trajectory, main:
            _load_images(loaded, path.parent.resolve())
        if main and header.session in ("", _name(main)):  # Related files may share an id.
            header.session = f"{header.session}-{path.stem.partition('.')[2]}"
        if any(ref.get("trajectory_path") == path.name for ref in _references(main)):
            header.parent = _name(main)
        elif main.get("continued_trajectory_ref") == path.name:
            header.forked_from = _name(main)
        yield from _with_subagents(
            "trajectory", trajectory, header, main if header.parent or header.forked_from else {}
        )


def _main_trajectory(path: Path) -> Object:
    """`trajectory.json`, for a file such as `trajectory.cont-1.json`."""
    main = path.with_name(f"{path.name.partition('.')[0]}.json")
    with suppress(OSError, Unreadable):
        return document(main) if main != path else {}
    return {}


def _load_images(trajectory: Object, folder: Path) -> None:
    """Puts each image in the place of its path, if that leads to an image file inside the folder."""
    for step in _steps(trajectory):
        for content in step.get("message"), *(answer.get("content") for answer in _results(step)):
            for place, block in enumerate(listed(content)):
                with suppress(OSError, ValueError, RuntimeError):
                    if name := fields(block, "source").get("path"):
                        file = (folder / string(name)).resolve()
                        if file.is_relative_to(folder) and isinstance(content, list):
                            content[place] = image_file(file) or block
    for child in listed(trajectory.get("subagent_trajectories")):
        _load_images(fields(child), folder)


def _name(trajectory: Object) -> str:
    return string(trajectory.get("trajectory_id") or trajectory.get("session_id"))


def _steps(trajectory: Object) -> list[Object]:
    return [fields(step) or {"message": step} for step in listed(trajectory.get("steps"))]


def _results(step: Object) -> list[Object]:
    return [fields(one) or {"content": one} for one in listed(fields(step, "observation").get("results"))]


def _references(trajectory: Object) -> Iterator[Object]:
    for step in _steps(trajectory):
        for answer in _results(step):
            yield from map(fields, listed(answer.get("subagent_trajectory_ref")))


def _with_subagents(key: str, trajectory: Object, header: Record, origin: Object) -> Iterator[Bundled]:
    header.model = string(fields(trajectory, "agent").get("model_name"))
    yield Bundled(key, "", partial(_records, trajectory, header, origin))
    for place, child in enumerate(map(fields, listed(trajectory.get("subagent_trajectories")))):
        below = Record(session=_name(child), parent=header.session)
        yield from _with_subagents(f"{key}/{place}", child, below, trajectory)


def _content(step: Object) -> str:
    return digest(step.get("message"), step.get("tool_calls"), [one.get("content") for one in _results(step)])


def _records(trajectory: Object, header: Record, origin: Object) -> Iterator[Record]:
    yield header
    in_origin = set(map(_content, _steps(origin)))
    for place, step in enumerate(_steps(trajectory)):
        name = f"{place}:{digest(step.get('message'))}"
        record = Record(id=name, time=moment(step.get("timestamp")), model=string(step.get("model_name")))
        if not step.get("is_copied_context"):
            record.messages = list(_messages(step, name, Role.TASK if header.parent else Role.USER))
            if metrics := fields(step, "metrics"):
                record.usage = usage_with_cache(
                    *map(metrics.get, ("prompt_tokens", "completion_tokens", "cached_tokens"))
                )
        elif _content(step) not in in_origin:
            record.messages = [
                one if one.role is Role.TOOL else Message(Role.INJECTED, one.part, name, "copied context")
                for one in _messages(step, name, Role.USER)
            ]
        yield from apart(record)


def _messages(step: Object, name: str, asker: Role) -> Iterator[Message]:
    source = string(step.get("source"))
    role = {"user": asker, "agent": Role.ASSISTANT}.get(source, Role.INJECTED)
    yield from thinking(step.get("reasoning_content"), name)
    yield from messages(role, step.get("message"), name, source if role is Role.INJECTED else "")
    calls = [
        call(one.get("tool_call_id"), one.get("function_name"), one.get("arguments"))
        for one in map(fields, listed(step.get("tool_calls")))
    ]
    yield from (Message(Role.ASSISTANT, made, name) for made in calls)
    for place, answer in enumerate(_results(step)):
        call_id = answer.get("source_call_id") or (calls[place].id if place < len(calls) else "")
        subagents = [_name(fields(ref)) for ref in listed(answer.get("subagent_trajectory_ref"))]
        if call_id or role is Role.ASSISTANT:
            yield from result(call_id, answer.get("content"), subagent=next(iter(subagents), ""))
        else:
            yield injected("observation", answer.get("content") or {"subagents": subagents})
