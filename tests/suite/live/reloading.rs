//! A plugin's file is swapped under `reseat run`.

use sha2::{Digest, Sha256};

use crate::support::*;

/// Swaps `all.wasm` as a ConfigMap volume does, and returns its digest.
fn put_plugin(plane: &ControlPlane, wasm: &[u8]) -> Result<String> {
    put_in_volume(plane, "all.wasm", wasm)?;
    let hash = Sha256::digest(wasm);
    Ok(format!(
        "sha256:{}",
        String::from_iter(hash.iter().map(|byte| format!("{byte:02x}")))
    ))
}

#[test]
fn a_new_version_is_loaded_and_a_broken_one_stops_evictions() -> Result<()> {
    let plane = ControlPlane::start(shop(0))?;
    let add_pod = |name: &str| {
        plane.admin.create(
            "/api/v1/namespaces/shop/pods",
            &objects::pod("shop", name, name, "n1"),
        )
    };
    let first = put_plugin(&plane, &variant_of_misbehaving(b"former")?)?;
    let policy = propose_all(json!({"source": "all.wasm", "maxEvictions": 1}), json!({}));
    let mut running = plane.run_for_good(&policy, "")?;
    add_pod("a")?;
    running.wait_for("former line", 1)?;
    assert_eq!(running.count(&first), 1);

    put_plugin(&plane, b"\0asm cut short")?;
    running.wait_for("evicting nothing until the policy is fixed", 1)?;
    add_pod("b")?;
    assert_eq!(metric(&mut running, &["reseat_policy_valid"])?, 0.0);
    assert_eq!(metric(&mut running, &["reseat_plugin_info"])?, 0.0);

    let second = put_plugin(&plane, &variant_of_misbehaving(b"latter")?)?;
    // Had the old code gone on, it would have taken b.
    running.wait_for("latter line", 1)?;
    assert_eq!(plane.evicted(), ["shop/a", "shop/b"]);
    assert_eq!(running.count(&second), 1);
    assert_eq!(metric(&mut running, &["reseat_plugin_info", &second])?, 1.0);
    assert_eq!(metric(&mut running, &["reseat_plugin_info"])?, 1.0);
    wait("the digest in the status", || {
        Ran::of(&mut plane.reseat("status")).is_ok_and(|ran| ran.out.contains(&second))
    })
}
