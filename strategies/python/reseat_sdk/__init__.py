"""Write a strategy or a filter for reseat.

A plugin is a dataclass, whose fields are its `args` in a policy: `max_age` is `maxAge`
there. Derive it from `Strategy` or `Filter`, and end `app.py` with

    Plugin, Strategy = reseat_sdk.export_strategy(MyStrategy)

Amounts are millicores for `cpu`, and whole units otherwise. Ask about many pods at
once, and read text last: a call that returns strings costs the most.
"""

from .cluster import Cluster, Gauge, Load, Sample
from .objects import Gang, Namespace, Node, Nodes, Pod, Pods, Role
from .plan import Departure, Group, Plan, Refused
from .plugin import Filter, Objection, Strategy, export_filter, export_strategy, warn
from .setup import Setup, Trait
from .text import Unavailable, parse_duration, parse_quantity, parse_selector
from .usage import Forecast, PodForecast

__all__ = [
    "Cluster",
    "Departure",
    "Filter",
    "Forecast",
    "Gang",
    "Gauge",
    "Group",
    "Load",
    "Namespace",
    "Node",
    "Nodes",
    "Objection",
    "Plan",
    "Pod",
    "PodForecast",
    "Pods",
    "Refused",
    "Role",
    "Sample",
    "Setup",
    "Strategy",
    "Trait",
    "Unavailable",
    "export_filter",
    "export_strategy",
    "parse_duration",
    "parse_quantity",
    "parse_selector",
    "warn",
]
