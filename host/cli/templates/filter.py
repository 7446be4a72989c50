from collections.abc import Iterator
from dataclasses import dataclass

import reseat_sdk
from reseat_sdk import Cluster, Pod, Pods


@dataclass
class Args(reseat_sdk.Filter):
    """The fields are the plugin's `args` in a policy."""

    NAME = "PLUGIN_NAME"
    SUMMARY = "Spares labelled pods"

    label: str

    def screen(self, cluster: Cluster, pods: Pods) -> Iterator[tuple[Pod, str]]:
        for pod, value in pods.labelled(self.label):
            yield pod, f"it has the label {self.label}={value}"


Plugin, Filter = reseat_sdk.export_filter(Args)
