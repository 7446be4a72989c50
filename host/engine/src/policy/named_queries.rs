//! The usual Prometheus queries, which a policy may give by name.

/// node-exporter's series name an address. Its `node_uname_info` has the host's name, and often the node's.
fn by_node(share: &str) -> String {
    let named = format!(
        "({share}) * on (instance) group_left (nodename, node) topk by (instance) (1, node_uname_info)"
    );
    let by_host = format!(r#"label_replace({named}, "instance", "$1", "nodename", "(.+)")"#);
    format!(r#"max by (instance) (label_replace({by_host}, "instance", "$1", "node", "(.+)"))"#)
}

/// The PromQL that a name stands for, or else the query itself.
pub fn expand_query(query: &str) -> String {
    match query.trim() {
        "NodeCPUUsage" => {
            by_node(r#"1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))"#)
        }
        "NodeMemoryUsage" => by_node(
            "1 - max by (instance) (node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)",
        ),
        "OpenCost" => "max by (node) (node_total_hourly_cost)".into(),
        _ => query.into(),
    }
}
