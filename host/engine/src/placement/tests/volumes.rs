use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

fn mounting(name: &str, node: &str, volume: Value) -> Value {
    with(
        pod(name, node, 0),
        json!({"spec": {"volumes": [with(json!({"name": "data"}), volume)]}}),
    )
}

fn claiming(name: &str, node: &str, claim: &str) -> Value {
    mounting(
        name,
        node,
        json!({"persistentVolumeClaim": {"claimName": claim}}),
    )
}

fn claim(name: &str, mode: &str) -> Value {
    object(
        "v1",
        "PersistentVolumeClaim",
        name,
        json!({"spec": {"volumeName": name, "accessModes": [mode]}}),
    )
}

fn volume(name: &str, driver: &str) -> Value {
    object(
        "v1",
        "PersistentVolume",
        name,
        json!({"spec": {"csi": {"driver": driver, "volumeHandle": name}}}),
    )
}

fn limit(driver: &str, count: u32) -> Value {
    object(
        "storage.k8s.io/v1",
        "CSINode",
        "n2",
        json!({"spec": {"drivers": [{"name": driver, "allocatable": {"count": count}}]}}),
    )
}

fn class(name: &str, body: Value) -> Value {
    object(
        "storage.k8s.io/v1",
        "StorageClass",
        name,
        with(json!({"provisioner": "disk"}), body),
    )
}

fn ephemeral(name: &str, node: &str, class: Option<&str>) -> Value {
    mounting(
        name,
        node,
        json!({"ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": class}}}}),
    )
}

fn labelled(object: Value, labels: Value) -> Value {
    with(object, json!({"metadata": {"labels": labels}}))
}

#[test]
fn a_volume_is_reached_from_the_zones_and_regions_of_its_labels() {
    for (of_volume, of_node, is_reached) in [
        (json!({ZONE: "a"}), json!({ZONE: "a"}), true),
        (json!({ZONE: "a"}), json!({ZONE: "b"}), false),
        (json!({ZONE: "a__b"}), json!({ZONE: "b"}), true),
        (json!({ZONE: "a__b"}), json!({ZONE: "c"}), false),
        (json!({OLD_ZONE: "a"}), json!({ZONE: "a"}), true),
        (json!({OLD_ZONE: "a"}), json!({ZONE: "b"}), false),
        (json!({ZONE: "a"}), json!({OLD_ZONE: "a"}), false),
        (json!({REGION: "east"}), json!({REGION: "west"}), false),
        (json!({REGION: "east"}), json!({ZONE: "a"}), false),
        (json!({ZONE: "a"}), json!({}), true),
        (json!({ZONE: "a__"}), json!({ZONE: "b"}), true),
    ] {
        let objects = [
            claiming("web-0", "n1", "c"),
            claim("c", "ReadWriteOnce"),
            labelled(volume("c", "disk"), of_volume),
            labelled(node("n2", 2), of_node),
        ];
        assert_eq!(
            misfit_on_n2(&objects),
            (!is_reached).then_some(Misfit::Volume),
            "{objects:?}"
        );
    }
}

#[test]
fn no_new_pod_can_use_a_claim_that_is_lost_or_being_deleted() {
    for patch in [
        json!({"status": {"phase": "Lost"}}),
        json!({"metadata": {"deletionTimestamp": time(5)}}),
    ] {
        let objects = [
            claiming("web-0", "n1", "c"),
            with(claim("c", "ReadWriteOnce"), patch),
        ];
        assert_eq!(misfit_on_n2(&objects), Some(Misfit::ClaimUnusable));
    }
}

#[test]
fn another_user_of_a_volume_holds_it_to_its_node() {
    let nfs = object(
        "v1",
        "PersistentVolume",
        "c",
        json!({"spec": {"nfs": {"server": "files"}}}),
    );
    let other = |node| claiming("backup-0", node, "c");
    let disk = || volume("c", "disk");
    for (mode, volume, other, expected) in [
        (
            "ReadWriteOnce",
            disk(),
            other("n1"),
            Some(Misfit::VolumeHeld),
        ),
        ("ReadWriteOnce", disk(), other("n2"), None),
        (
            "ReadWriteOnce",
            disk(),
            with(other("n1"), json!({"status": {"phase": "Succeeded"}})),
            None,
        ),
        (
            "ReadWriteOnce",
            disk(),
            with(
                other("n1"),
                json!({"metadata": {"deletionTimestamp": time(5)}}),
            ),
            None,
        ),
        ("ReadWriteOnce", nfs, other("n1"), None),
        ("ReadWriteMany", disk(), other("n1"), None),
        (
            "ReadWriteOncePod",
            disk(),
            other("n2"),
            Some(Misfit::ClaimUnusable),
        ),
        ("ReadWriteOncePod", disk(), pod("backup-0", "n2", 0), None),
    ] {
        let objects = [
            claiming("web-0", "n1", "c"),
            claim("c", mode),
            volume,
            other,
        ];
        assert_eq!(misfit_on_n2(&objects), expected, "{objects:?}");
    }
}

#[test]
fn a_node_attaches_only_so_many_volumes_of_a_driver() {
    let ebs = |name, node, id| {
        mounting(
            name,
            node,
            json!({"awsElasticBlockStore": {"volumeID": id}}),
        )
    };
    let storage = [
        claim("a", "ReadWriteMany"),
        volume("a", "disk"),
        claim("b", "ReadWriteMany"),
        volume("b", "disk"),
        class("fast", json!({})),
    ];
    let mover = || claiming("web-0", "n1", "a");
    for (mover, resident, limit, fits) in [
        (
            mover(),
            claiming("db-0", "n2", "b"),
            limit("disk", 1),
            false,
        ),
        (mover(), claiming("db-0", "n2", "b"), limit("disk", 2), true),
        (
            mover(),
            claiming("db-0", "n2", "b"),
            limit("other", 0),
            true,
        ),
        (mover(), claiming("db-0", "n2", "a"), limit("disk", 0), true),
        (
            mover(),
            ephemeral("db-0", "n2", Some("fast")),
            limit("disk", 1),
            false,
        ),
        (
            ephemeral("web-0", "n1", Some("fast")),
            claiming("db-0", "n2", "b"),
            limit("disk", 1),
            false,
        ),
        (
            ebs("web-0", "n1", "x"),
            ebs("db-0", "n2", "y"),
            limit("ebs.csi.aws.com", 1),
            false,
        ),
    ] {
        let objects = [&storage[..], &[mover, resident, limit]].concat();
        assert_eq!(
            misfit_on_n2(&objects),
            (!fits).then_some(Misfit::AttachLimit),
            "{objects:?}"
        );
    }
}

#[test]
fn a_planned_replacement_uses_up_an_attachment() {
    let pods = ["web-0", "web-1"].map(|name| ephemeral(name, "n1", Some("fast")));
    let mut placement =
        cluster(&[&pods[..], &[class("fast", json!({})), limit("disk", 1)]].concat());
    assert_eq!(placement.probe(SECOND).misfit(N2), None);
    placement.relocate(FIRST, Some(N2));
    assert_eq!(
        placement.probe(SECOND).misfit(N2),
        Some(Misfit::AttachLimit)
    );
}

#[test]
fn an_ephemeral_volume_is_made_anew_where_its_class_allows() {
    let only_in = |zone| json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]});
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
    let old = [
        claim("web-0-data", "ReadWriteOnce"),
        labelled(volume("web-0-data", "disk"), json!({ZONE: "a"})),
        labelled(node("n2", 2), json!({ZONE: "b"})),
    ];
    for (name, class, expected) in [
        (Some("fast"), class("fast", only_in("b")), None),
        (
            Some("fast"),
            class("fast", only_in("a")),
            Some(Misfit::Volume),
        ),
        (
            None,
            class("fast", with(only_in("a"), default)),
            Some(Misfit::Volume),
        ),
        (
            Some("removed"),
            class("fast", json!({})),
            Some(Misfit::ClaimUnusable),
        ),
    ] {
        assert_eq!(
            misfit_on_n2(&[&old[..], &[ephemeral("web-0", "n1", name), class]].concat()),
            expected
        );
    }
}

#[test]
fn an_inline_disk_is_shared_only_if_both_pods_read_it() {
    let rbd =
        |monitor, pool| json!({"rbd": {"monitors": ["m0", monitor], "pool": pool, "image": "i"}});
    let gce = |read_only| json!({"gcePersistentDisk": {"pdName": "d", "readOnly": read_only}});
    let iscsi = |iqn, lun| json!({"iscsi": {"iqn": iqn, "lun": lun}});
    let ebs = json!({"awsElasticBlockStore": {"volumeID": "v", "readOnly": true}});
    for (own, other, clashes) in [
        (gce(true), gce(true), false),
        (gce(true), gce(false), true),
        (ebs.clone(), ebs, true),
        (iscsi("a", 0), iscsi("a", 1), true),
        (iscsi("a", 0), iscsi("b", 0), false),
        (rbd("m1", "p"), rbd("m2", "p"), true),
        (rbd("m1", "p"), rbd("m1", "q"), false),
    ] {
        let objects = [mounting("web-0", "n1", own), mounting("db-0", "n2", other)];
        assert_eq!(
            misfit_on_n2(&objects),
            clashes.then_some(Misfit::DiskInUse),
            "{objects:?}"
        );
    }
}

#[test]
fn what_the_snapshot_lacks_is_named() {
    let bound = [
        claiming("web-0", "n1", "c"),
        claim("c", "ReadWriteOnce"),
        volume("c", "disk"),
        limit("disk", 9),
    ];
    assert_eq!(unmodelled(&bound), [""; 0]);
    assert_eq!(unmodelled(&bound[..3]), ["limits on attached volumes"]);
    assert_eq!(unmodelled(&bound[..2]), ["the volume of claim c"]);
    assert_eq!(
        unmodelled(&[ephemeral("web-0", "n1", Some("fast"))]),
        ["the ephemeral volume data"]
    );
}
