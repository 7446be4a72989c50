#!/usr/bin/env python3
"""Write both tables of Kubernetes' types: the protobuf messages that the engine
decodes with, and the fields that rules in CEL are checked against.

Usage: derive_types.py FOLDER

FOLDER holds the Go modules `api` and `apimachinery` of Kubernetes. Field numbers and
types come from their .proto files, and the form in JSON from their struct tags.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
MESSAGES = REPOSITORY / "host/engine/src/base/protobuf/messages.txt"
FIELDS = REPOSITORY / "strategies/rules/src/fields.txt"
SEEN_BY_RULES = ["core.Pod", "core.Node", "core.Namespace"]
ROOTS = {
    "api.core.v1": "Pod Node Namespace PersistentVolumeClaim PersistentVolume ResourceQuota",
    "api.apps.v1": "Deployment StatefulSet ReplicaSet",
    "api.policy.v1": "PodDisruptionBudget",
    "api.scheduling.v1": "PriorityClass",
    "api.storage.v1": "CSINode StorageClass",
    "api.resource.v1": "DeviceClass ResourceSlice ResourceClaim ResourceClaimTemplate",
    "apimachinery.pkg.apis.meta.v1": "ListMeta Status",
}
# As the table of messages and the table of fields spell each. None is for what holds
# JSON or bytes of its own, which the engine does not read.
SCALARS: dict[str, tuple[str | None, str]] = {
    "string": ("text", "string"),
    "int32": ("int", "integer"),
    "int64": ("int", "integer"),
    "bool": ("bool", "boolean"),
    "Time": ("time", "Time"),
    "Quantity": ("quantity", "Quantity"),
    "IntOrString": ("intOrText", "-"),
    "bytes": (None, "string"),
    "FieldsV1": (None, "-"),
    "RawExtension": (None, "-"),
}
UNREAD = {"meta.ManagedFieldsEntry"} | {
    name for name, (spelling, _) in SCALARS.items() if not spelling
}
FIELD = re.compile(
    r"^  (optional |repeated |map<\w+, )([\w.]+)>? (\w+) = (\d+);", re.MULTILINE
)
TAG = re.compile(
    r'^\t(?:\w+ +)?([^\s/]+) +`json:"([^"]*)".*?protobuf:"\w+,(\d+)', re.MULTILINE
)


@dataclass
class Field:
    number: str
    # Empty for a message whose fields JSON has inline.
    name: str
    # "[]" for a list, "{}" for a map, or empty.
    arity: str
    type: str
    omits_zero: bool


class Types:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.messages: dict[str, list[Field]] = {}

    def body(self, package: str, files: str, start: str) -> str:
        for path in sorted(self.folder.joinpath(*package.split(".")).glob(files)):
            found = re.search(
                rf"^{start} {{\n(.*?)^}}", path.read_text(), re.MULTILINE | re.DOTALL
            )
            if found:
                return found[1]
        sys.exit(f"{package} has no {start}")

    def read(self, package: str, reference: str) -> str:
        other, _, name = reference.removeprefix(".k8s.io.").rpartition(".")
        if name in SCALARS:
            return name
        package = other or package
        full_name = f"{package.split('.')[-2]}.{name}"
        if full_name in self.messages:
            return full_name
        fields = self.messages[full_name] = []
        struct = self.body(package, "*.go", f"type {name} struct")
        tags = {number: (go_type, tag) for go_type, tag, number in TAG.findall(struct)}
        proto = self.body(package, "generated.proto", f"message {name}")
        for label, type_name, _, number in FIELD.findall(proto):
            go_type, tag = tags[number]
            json_name, *options = tag.split(",")
            arity = {"optional ": "", "repeated ": "[]"}.get(label, "{}")
            omits_zero = "omitempty" in options and not go_type.startswith("*")
            found = self.read(package, type_name)
            fields.append(Field(number, json_name, arity, found, omits_zero))
        return full_name

    def reach(
        self, roots: Iterable[str], fields_of: Callable[[str], Iterable[Field]]
    ) -> dict[str, list[Field]]:
        """The roots and every message within them."""
        found: dict[str, list[Field]] = {}
        waiting = list(roots)
        while waiting:
            name = waiting.pop()
            if name in self.messages and name not in found:
                found[name] = list(fields_of(name))
                waiting += (field.type for field in found[name])
        return found

    def on_the_wire(self, name: str) -> Iterator[Field]:
        return (field for field in self.messages[name] if field.type not in UNREAD)

    def in_json(self, name: str) -> Iterator[Field]:
        if name in SEEN_BY_RULES:
            for key in ("apiVersion", "kind"):
                yield Field("", key, "", "string", True)
        for field in self.messages[name]:
            yield from [field] if field.name else self.in_json(field.type)


def for_the_engine(field: Field) -> str:
    shape = SCALARS.get(field.type, (field.type,))[0]
    may_be_left_out = field.omits_zero and shape in ("text", "int", "bool")
    mark = field.arity or ("?" if may_be_left_out else "")
    return f"{field.number}:{field.name}:{mark}{shape}"


def for_rules(field: Field) -> str:
    shape = SCALARS.get(field.type, (field.type.rpartition(".")[2],))[-1]
    return f"{field.name}:{field.arity}{shape}"


def write(path: Path, lines: dict[str, list[str]]) -> None:
    text = (" ".join([name, *fields]) + "\n" for name, fields in sorted(lines.items()))
    path.write_text("".join(text))


def main() -> None:
    types = Types(Path(sys.argv[1]))
    roots = [
        types.read(package, name)
        for package, names in ROOTS.items()
        for name in names.split()
    ]
    messages = types.reach(roots, types.on_the_wire).items()
    write(MESSAGES, {name: list(map(for_the_engine, own)) for name, own in messages})
    lines = {}
    for name, own in types.reach(SEEN_BY_RULES, types.in_json).items():
        own.sort(key=lambda field: field.name)
        lines[name.rpartition(".")[2]] = list(map(for_rules, own))
    write(FIELDS, lines)


if __name__ == "__main__":
    main()
