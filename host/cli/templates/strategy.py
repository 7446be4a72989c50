from dataclasses import dataclass

import reseat_sdk
from reseat_sdk import Cluster, Plan, Setup


@dataclass
class Args(reseat_sdk.Strategy):
    """The fields are the plugin's `args` in a policy."""

    NAME = "PLUGIN_NAME"
    SUMMARY = "Renews labelled pods that have been up too long"

    label: str
    max_age_hours: int

    def configure(self, setup: Setup) -> None:
        if self.max_age_hours < 1:
            setup.refuse("maxAgeHours", "every pod would be too old", "use 1 or more")

    def run(self, cluster: Cluster, plan: Plan) -> None:
        for pod, _ in cluster.pods().labelled(self.label):
            if pod.age > self.max_age_hours * 3600:
                hours = pod.age // 3600
                plan.renew(pod, f"up for {hours}h, limit {self.max_age_hours}h")


Plugin, Strategy = reseat_sdk.export_strategy(Args)
