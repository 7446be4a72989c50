//! Shipping a plugin through a real registry with a password.

use std::process::Command;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

/// The user `ci` with the password `test-only`.
const HTPASSWD: &str = "ci:$2b$04$UY4aj62bePoyBpPJWIYZKuX01qAJkWmXdaRJ5T/kzSc3mSFYjmb2O";

#[test]
fn a_pushed_plugin_is_pulled_by_digest_and_evicts_once_capped() -> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    let host = format!("127.0.0.1:{}", reseat_rig::free_port());
    let config = json!({
        "version": "0.1", "http": {"addr": host}, "storage": {"filesystem": {"rootdirectory": plane.path("registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": plane.write("htpasswd", HTPASSWD)?}},
    });
    let mut registry = plane.spawn(
        Command::new("docker-registry")
            .arg("serve")
            .arg(plane.write("registry.yaml", &config.to_string())?),
    )?;
    registry.wait_for("listening on", 1)?;
    let push = || {
        Ran::of(
            plane
                .reseat("plugin push")
                .arg(component("misbehaving")?)
                .arg(format!("oci://{host}/team/all:1")),
        )
    };
    push()?.ends(1, &["cannot push"]);
    plane.write(
        "config.json",
        &json!({"auths": {&host: {"auth": STANDARD.encode("ci:test-only")}}}).to_string(),
    )?;
    let pinned = push()?
        .ends(0, &["/team/all@sha256:"])
        .out
        .trim()
        .to_owned();
    let manifest = reseat_rig::client()?
        .get(format!("http://{host}/v2/team/all/manifests/1"))
        .basic_auth("ci", Some("test-only"));
    let manifest: Value = manifest
        .header("accept", "application/vnd.oci.image.manifest.v1+json")
        .send()?
        .json()?;
    assert_eq!(
        [
            &manifest["config"]["mediaType"],
            &manifest["layers"][0]["mediaType"]
        ],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );

    plane.kubectl("create secret generic pull -n shop --type=kubernetes.io/dockerconfigjson --from-file=.dockerconfigjson=config.json")?;
    std::fs::remove_file(plane.path("config.json"))?;
    let run = |settings: Value| {
        let entry = with(
            json!({"name": "Misbehaving", "source": pinned, "pullSecret": {"namespace": "shop", "name": "pull"}}),
            settings,
        );
        plane.run_once(
            &policy(
                &[profile(
                    "p",
                    "deschedule",
                    "Misbehaving",
                    json!({}),
                    json!({}),
                )],
                json!({"reseat": {"plugins": [entry]}}),
            ),
            "",
        )
    };
    run(json!({"pullSecret": null}))?.ends(2, &["cannot pull it"]);
    run(json!({"source": format!("oci://{host}/team/all:1"), "digest": format!("sha256:{:064}", 0)}))?
        .ends(2, &["found the digest"]);
    run(json!({}))?.ends(0, &["Observed, not evicted", "set maxEvictions"]);
    assert!(plane.evicted().is_empty());
    run(json!({"maxEvictions": 1}))?.ends(0, &[]);
    drop(registry);
    run(json!({"maxEvictions": 1}))?.ends(0, &[]);
    assert_eq!(plane.evicted(), ["shop/web-00", "shop/web-01"]);
    run(json!({"source": format!("oci://{host}/team/all:1")}))?.ends(0, &["using the cached"]);
    Ok(())
}
