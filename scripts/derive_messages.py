#!/usr/bin/env python3
"""Print the table of protobuf messages that the engine decodes with.

Usage: derive_messages.py FOLDER > host/engine/src/base/protobuf/messages.txt

FOLDER holds the Go modules `api` and `apimachinery` of Kubernetes. Field numbers and
types come from their .proto files, and the form in JSON from their struct tags.
"""

import re
import sys
from pathlib import Path

ROOTS = {
    "api.core.v1": "Pod Node Namespace PersistentVolumeClaim PersistentVolume ResourceQuota",
    "api.apps.v1": "Deployment StatefulSet ReplicaSet",
    "api.policy.v1": "PodDisruptionBudget",
    "api.scheduling.v1": "PriorityClass",
    "api.storage.v1": "CSINode StorageClass",
    "api.resource.v1": "DeviceClass ResourceSlice ResourceClaim ResourceClaimTemplate",
    "apimachinery.pkg.apis.meta.v1": "ListMeta Status",
}
SCALARS = {
    "string": "text",
    "int32": "int",
    "int64": "int",
    "bool": "bool",
    "Time": "time",
    "Quantity": "quantity",
    "IntOrString": "intOrText",
}
# These hold JSON or bytes of their own, which nothing reads.
UNREAD = {"ManagedFieldsEntry", "RawExtension", "bytes"}
FIELD = re.compile(
    r"^  (optional |repeated |map<\w+, )([\w.]+)>? (\w+) = (\d+);", re.MULTILINE
)
TAG = re.compile(
    r'^\t(?:\w+ +)?([^\s/]+) +`json:"([^"]*)".*?protobuf:"\w+,(\d+)', re.MULTILINE
)


class Table:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lines: dict[str, str] = {}

    def body(self, package: str, files: str, start: str) -> str:
        for path in sorted(self.folder.joinpath(*package.split(".")).glob(files)):
            found = re.search(
                rf"^{start} {{\n(.*?)^}}", path.read_text(), re.MULTILINE | re.DOTALL
            )
            if found:
                return found[1]
        sys.exit(f"{package} has no {start}")

    def shape(self, package: str, reference: str) -> str:
        other, _, name = reference.removeprefix(".k8s.io.").rpartition(".")
        return SCALARS.get(name) or self.message(other or package, name)

    def message(self, package: str, name: str) -> str:
        full_name = f"{package.split('.')[-2]}.{name}"
        if full_name in self.lines:
            return full_name
        self.lines[full_name] = ""
        struct = self.body(package, "*.go", f"type {name} struct")
        tags = {number: (go_type, tag) for go_type, tag, number in TAG.findall(struct)}
        proto = self.body(package, "generated.proto", f"message {name}")
        for label, reference, field, number in FIELD.findall(proto):
            if reference.rpartition(".")[2] in UNREAD:
                continue
            go_type, tag = tags[number]
            json_name, *options = tag.split(",")
            if json_name and json_name.lower() != field.lower():
                print(f"note: {full_name}.{field} is {json_name}", file=sys.stderr)
            shape = self.shape(package, reference)
            if label == "repeated ":
                shape = f"[]{shape}"
            elif label != "optional ":
                shape = f"{{}}{shape}"
            elif (
                shape in ("text", "int", "bool")
                and "omitempty" in options
                and not go_type.startswith("*")
            ):
                shape = f"?{shape}"
            self.lines[full_name] += f" {number}:{json_name}:{shape}"
        return full_name


def main() -> None:
    table = Table(Path(sys.argv[1]))
    for package, names in ROOTS.items():
        for name in names.split():
            table.message(package, name)
    for name, fields in sorted(table.lines.items()):
        print(name + fields)


if __name__ == "__main__":
    main()
