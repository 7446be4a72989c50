//! The state of a running instance, as JSON and as lines.

use std::io::{self, Write};

use jiff::Timestamp;
use reseat_engine::{
    base::{duration, text::Text},
    eviction::Asked,
    record::{Backoff, LastCycle, Record, Request},
    workload::Workload,
};
use serde::Serialize;

use super::table::table;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    pub version: u32,
    pub now: Timestamp,
    pub workload: Option<&'a Workload>,
    /// Whether that is scaled to zero, or suspended.
    pub stopped: bool,
    pub dry_run: bool,
    pub history: String,
    pub leader: Option<Leader>,
    pub policy: PolicyState,
    pub paused: bool,
    pub paused_by: Option<String>,
    /// Apart from the instance's own.
    pub paused_namespaces: Vec<&'a Text>,
    pub closed_windows: Vec<Closure>,
    /// For each whose own windows allow no eviction now, why.
    pub closed_namespaces: Vec<String>,
    /// `None` while they are off.
    pub drains: Option<Drains>,
    pub requests: Vec<MoveRequest>,
    pub last_cycle: Option<LastCycle>,
    pub holds: Vec<&'a Backoff>,
    pub open_moves: Vec<OpenMove<'a>>,
}

#[derive(Serialize)]
pub struct OpenMove<'a> {
    source: &'a str,
    started: i64,
    #[serde(flatten)]
    record: &'a Record,
}

impl<'a> From<&'a Record> for OpenMove<'a> {
    fn from(record: &'a Record) -> Self {
        Self {
            source: &record.node,
            started: record.at,
            record,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drains {
    pub timeout_seconds: i64,
    pub all_evictions: bool,
}

/// A pod that a drain or a person wants moved.
#[derive(Serialize)]
pub struct MoveRequest {
    pod: String,
    node: Text,
    #[serde(flatten)]
    request: Request,
}

impl From<Asked> for MoveRequest {
    fn from(Asked { pod, request }: Asked) -> Self {
        Self {
            pod: pod.key().to_string(),
            node: pod.node.clone(),
            request,
        }
    }
}

#[derive(Serialize)]
pub struct Leader {
    pub name: String,
    /// `None` without leader election.
    pub lease: Option<String>,
    pub renewed: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub struct PolicyState {
    pub origin: Option<String>,
    pub strategies: Vec<Text>,
    /// Why it could not be loaded here.
    pub error: Option<String>,
}

/// A profile that may not evict now.
#[derive(Serialize)]
pub struct Closure {
    pub profile: Text,
    pub why: String,
    /// `None` if it never will.
    pub opens: Option<Timestamp>,
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl Status<'_> {
    fn ago(&self, time: Timestamp) -> String {
        format!(
            "{} ago",
            duration::short(self.now.duration_since(time).as_secs().max(1))
        )
    }

    fn instance(&self) -> String {
        let workload = self
            .workload
            .map_or("no workload was found".into(), ToString::to_string);
        let stopped = if self.stopped {
            ", which is stopped"
        } else {
            ""
        };
        format!(
            "{workload}{stopped}{}",
            if self.dry_run { ", as a dry run" } else { "" }
        )
    }

    fn leader(&self) -> String {
        match &self.leader {
            None => "none is known".into(),
            Some(Leader {
                name, lease: None, ..
            }) => format!("{name} ran the last cycle, without a lease"),
            Some(Leader {
                name,
                lease: Some(lease),
                renewed,
            }) => {
                let renewed = renewed.map(|time| format!(", renewed {}", self.ago(time)));
                format!("{name} holds Lease {lease}{}", renewed.unwrap_or_default())
            }
        }
    }

    fn policy(&self) -> Vec<String> {
        let PolicyState {
            origin,
            strategies,
            error,
        } = &self.policy;
        match error {
            Some(error) => error
                .lines()
                .map(|line| format!("not loaded: {line}"))
                .collect(),
            None => vec![format!(
                "that of {}: {}",
                origin.as_deref().unwrap_or_default(),
                joined(strategies)
            )],
        }
    }

    fn pause(&self) -> String {
        match &self.paused_by {
            Some(cause) => format!("all evictions are paused by {cause}"),
            None if self.paused_namespaces.is_empty() => "none".into(),
            None => format!(
                "paused in the namespaces {}",
                joined(&self.paused_namespaces)
            ),
        }
    }

    fn windows(&self) -> Vec<String> {
        let closure = |Closure {
                           profile,
                           why,
                           opens,
                       }: &Closure| match opens {
            Some(time) => format!("closed for profile {profile} until {time}: {why}"),
            None => format!("closed for profile {profile} for good: {why}"),
        };
        let namespaces = (self.closed_namespaces.iter()).map(|why| format!("closed {why}"));
        self.closed_windows
            .iter()
            .map(closure)
            .chain(namespaces)
            .collect()
    }

    fn drains(&self) -> Vec<String> {
        let setting = self.drains.iter().map(|drains| {
            let which = if drains.all_evictions {
                "every eviction"
            } else {
                "an eviction from a drained node"
            };
            format!(
                "{which} waits up to {} for a replacement",
                duration::short(drains.timeout_seconds)
            )
        });
        let requests = self
            .requests
            .iter()
            .map(|MoveRequest { pod, node, request }| {
                let state = match &*request.declined {
                    "" if request.until < self.now => "its time is up".into(),
                    "" => format!("it waits until {}", request.until),
                    why => format!("declined: {why}"),
                };
                format!("{pod} on {node}: {}; {state}", request.reason())
            });
        setting.chain(requests).collect()
    }

    fn last_cycle(&self) -> Option<String> {
        let LastCycle {
            time,
            evicted,
            refused,
            errors,
            fault,
            ..
        } = self.last_cycle.as_ref()?;
        let fault = fault
            .as_ref()
            .map(|fault| format!("; it failed: {fault}"))
            .unwrap_or_default();
        Some(format!(
            "{time}, {}: {evicted} evicted, {refused} refused, {errors} not accepted{fault}",
            self.ago(*time)
        ))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let plugins = self
            .last_cycle
            .iter()
            .flat_map(|cycle| &cycle.plugins)
            .map(|(name, digest)| format!("{name} {digest}"));
        let moves = self.open_moves.iter().map(|open| {
            format!(
                "{} from {} to {}: {}",
                open.record.key(),
                open.source,
                Some(&*open.record.destination)
                    .filter(|node| !node.is_empty())
                    .unwrap_or("any node"),
                open.record.phase
            )
        });
        // Each topic, its lines, and what to say if it has none.
        let topics = [
            ("Instance", vec![self.instance()], ""),
            ("Leader", vec![self.leader()], ""),
            ("Policy", self.policy(), ""),
            ("Plugins", plugins.collect(), "only built-ins are on record"),
            ("Pause", vec![self.pause()], ""),
            (
                "Window",
                self.windows(),
                if self.policy.error.is_some() {
                    "unknown"
                } else {
                    "open"
                },
            ),
            (
                "Drains",
                self.drains(),
                if self.policy.error.is_some() {
                    "unknown"
                } else {
                    "off"
                },
            ),
            (
                "Last cycle",
                Vec::from_iter(self.last_cycle()),
                "none is on record",
            ),
            (
                "Holds",
                self.holds.iter().map(ToString::to_string).collect(),
                "none",
            ),
            ("Open moves", moves.collect(), "none"),
        ];
        let mut rows = Vec::new();
        for (topic, lines, otherwise) in topics {
            let mut lines = lines.into_iter();
            rows.push([topic.into(), lines.next().unwrap_or(otherwise.into())]);
            rows.extend(lines.map(|line| [String::new(), line]));
        }
        table(out, &[], rows)
    }
}
