use super::*;

const VERSION: &str = "resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";

fn selectors(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

fn request(patch: Value) -> Value {
    json!({"name": "gpu", "exactly": with(json!({"deviceClassName": "gpu"}), patch)})
}

fn claiming(name: &str, node: &str) -> Value {
    with(
        pod(name, node, 0),
        json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}}),
    )
}

/// A big device and a small one.
fn slice(node: &str) -> Value {
    let device = |name, memory, cores| json!({"name": name, "attributes": {"model": {"string": name}, "example.org/cores": {"int": cores}}, "capacity": {"memory": {"value": memory}}});
    let devices = [device("big", "80Gi", 64), device("small", "16Gi", 8)];
    object(
        VERSION,
        "ResourceSlice",
        node,
        json!({"spec": {"driver": DRIVER, "nodeName": node, "pool": {"name": node, "generation": 2}, "devices": devices}}),
    )
}

fn allocated(name: &str, user: &str, node: &str, device: &str) -> Value {
    let reach = json!({"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]});
    let allocation = json!({"devices": {"results": [{"driver": DRIVER, "pool": node, "device": device}]}, "nodeSelector": reach});
    object(
        VERSION,
        "ResourceClaim",
        name,
        json!({"status": {"allocation": allocation, "reservedFor": [{"name": user}]}}),
    )
}

/// `web-0` on n1 makes these requests, and n2 has the devices of [`slice`].
fn asking(requests: &[Value], more: &[Value]) -> Vec<Value> {
    let class = object(
        VERSION,
        "DeviceClass",
        "gpu",
        json!({"spec": {"selectors": selectors("device.driver == 'gpu.example.com'")}}),
    );
    let template = object(
        VERSION,
        "ResourceClaimTemplate",
        "gpu",
        json!({"spec": {"spec": {"devices": {"requests": requests}}}}),
    );
    [
        &[claiming("web-0", "n1"), class, template, slice("n2")],
        more,
    ]
    .concat()
}

fn selecting(expression: &str) -> Value {
    request(json!({"selectors": selectors(expression)}))
}

#[test]
fn a_node_must_have_free_devices_that_the_selectors_match() {
    let big = || selecting("device.attributes['gpu.example.com'].model == 'big'");
    let memory = |test| selecting(&format!("device.capacity['gpu.example.com'].memory.{test}"));
    let taken = || vec![allocated("other", "absent", "n2", "big")];
    let newer = with(
        slice("n2"),
        json!({"metadata": {"name": "newer"}, "spec": {"pool": {"generation": 3}, "devices": []}}),
    );
    for (requests, more, fits) in [
        (vec![request(json!({"count": 2}))], vec![], true),
        (vec![request(json!({"count": 3}))], vec![], false),
        (
            vec![request(json!({"count": 4_000_000_000_u32}))],
            vec![],
            false,
        ),
        (vec![request(json!({"count": 2}))], taken(), false),
        (vec![request(json!({}))], taken(), true),
        (vec![request(json!({}))], vec![newer], false),
        (vec![big()], taken(), false),
        (vec![request(json!({})), big()], vec![], true),
        (vec![big(), big()], vec![], false),
        (
            vec![request(json!({"allocationMode": "All"}))],
            vec![],
            true,
        ),
        (
            vec![request(json!({"allocationMode": "All"}))],
            taken(),
            false,
        ),
        (
            vec![request(json!({"deviceClassName": "removed"}))],
            vec![],
            false,
        ),
        (
            vec![memory("compareTo(quantity('80Gi')) >= 0")],
            vec![],
            true,
        ),
        (
            vec![memory("isGreaterThan(quantity('80Gi'))")],
            vec![],
            false,
        ),
        (
            vec![selecting("device.attributes['example.org'].cores > 64")],
            vec![],
            false,
        ),
        (
            vec![selecting(
                "device.attributes['gpu.example.com'].model.matches('^x') || 'x' in device.attributes['gpu.example.com']",
            )],
            vec![],
            false,
        ),
    ] {
        let objects = asking(&requests, &more);
        assert_eq!(
            misfit_on_n2(&objects),
            (!fits).then_some(Misfit::Devices),
            "{requests:?}"
        );
        assert_eq!(unmodelled(&objects), [""; 0], "{requests:?}");
    }
}

#[test]
fn devices_are_promised_once_and_come_free_with_their_pod() {
    let others = [
        claiming("web-1", "n1"),
        claiming("web-2", "n2"),
        allocated("web-2-gpu", "web-2", "n2", "big"),
    ];
    let mut placement = cluster(&asking(&[request(json!({}))], &others));
    assert_eq!(placement.probe(SECOND).misfit(N2), None);
    placement.relocate(FIRST, Some(N2));
    assert_eq!(placement.probe(SECOND).misfit(N2), Some(Misfit::Devices));
    placement.relocate(id(&placement, "web-2"), None);
    assert_eq!(placement.probe(SECOND).misfit(N2), None);
}

#[test]
fn a_named_claim_keeps_its_pods_with_its_devices() {
    let sharing = with(
        pod("web-0", "n1", 0),
        json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "shared"}]}}),
    );
    for (node, expected) in [("n1", Some(Misfit::Devices)), ("n2", None)] {
        assert_eq!(
            misfit_on_n2(&[
                sharing.clone(),
                slice("n2"),
                allocated("shared", "web-0", node, "big")
            ]),
            expected
        );
    }
}

#[test]
fn what_cannot_be_judged_bars_no_node_and_is_named() {
    let expressions = [
        "device.attributes['gpu.example.com'].absent == 1".to_owned(),
        "semver('1.0.0').major() == 2".into(),
        "[1, 2].all(a, a == 3)".into(),
        "[1, 2].map(a, a) == []".into(),
        "device.driver ==".into(),
        "'\\u{0}".into(),
        "1".into(),
        String::new(),
        format!("{}false{}", "(".repeat(400), ")".repeat(400)),
        format!("{}true", "!".repeat(100_001)),
    ];
    let unknown = expressions
        .iter()
        .map(|expression| selecting(expression))
        .chain([
            json!({"name": "gpu", "firstAvailable": [{}]}),
            request(json!({"adminAccess": true})),
        ]);
    for request in unknown {
        let objects = asking(std::slice::from_ref(&request), &[]);
        assert_eq!(misfit_on_n2(&objects), None, "{request}");
        assert_eq!(unmodelled(&objects), ["resource claims"], "{request}");
    }
    assert_eq!(unmodelled(&[claiming("web-0", "n1")]), ["resource claims"]);
}
