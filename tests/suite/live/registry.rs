//! Shipping a plugin through a real registry with a password.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::PermissionsExt,
    sync::{Arc, OnceLock},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use reseat_rig::{
    registry::Registry,
    server::{Server, reply},
};

use crate::support::*;

/// The user `ci` with the password `test-only`.
const HTPASSWD: &str = "ci:$2b$04$UY4aj62bePoyBpPJWIYZKuX01qAJkWmXdaRJ5T/kzSc3mSFYjmb2O";

#[test]
fn a_pushed_plugin_is_pulled_by_digest_and_evicts_once_capped() -> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    let htpasswd = json!({"realm": "test", "path": plane.write("htpasswd", HTPASSWD)?});
    let registry = Registry::start(&plane.path(""), json!({"auth": {"htpasswd": htpasswd}}))?;
    let host = registry.host.clone();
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
    fs::remove_file(plane.path("config.json"))?;
    let run = |settings: Value| {
        let entry = json!({"source": pinned, "pullSecret": {"namespace": "shop", "name": "pull"}});
        plane.run_once(&propose_all(with(entry, settings), json!({})), "")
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

#[test]
fn a_credential_helper_is_asked_and_one_that_cannot_run_is_named() -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.write("htpasswd", HTPASSWD)?;
    let htpasswd = json!({"realm": "test", "path": scratch.path("htpasswd")});
    let registry = Registry::start(&scratch.path(""), json!({"auth": {"htpasswd": htpasswd}}))?;
    fs::copy(component("misbehaving")?, scratch.path("all.wasm"))?;
    scratch.write(
        "config.json",
        json!({"credHelpers": {&registry.host: "vault"}}).to_string(),
    )?;
    let push = || {
        let words = format!("plugin push all.wasm oci://{}/team/all:1", registry.host);
        Ran::of(reseat(&scratch.path(""), &words).env("PATH", scratch.path("")))
    };
    push()?.ends(1, &["docker-credential-vault cannot be run"]);
    for (answer, code, said) in [
        (
            "echo sealed; exit 1",
            1,
            "docker-credential-vault failed: sealed",
        ),
        (
            r#"echo '{"Username": "ci", "Secret": "test-only"}'"#,
            0,
            "/team/all@sha256:",
        ),
    ] {
        scratch.write(
            "docker-credential-vault",
            format!("#!/bin/sh\nread -r host\n{answer}\n"),
        )?;
        fs::set_permissions(
            scratch.path("docker-credential-vault"),
            PermissionsExt::from_mode(0o755),
        )?;
        push()?.ends(code, &[said]);
    }
    Ok(())
}

/// A stand-in for a registry's token service, before a real registry. It exchanges the refresh token `refresh`.
fn token_gate(registry: &Registry) -> Result<Server> {
    let own_url = Arc::new(OnceLock::<String>::new());
    let behind = format!("http://{}", registry.host);
    let client = reqwest::Client::builder().no_proxy().build()?;
    let server = Server::start(None, {
        let own_url = own_url.clone();
        move |request| {
            let challenge = format!(r#"Bearer realm="{}/token",service="gate""#, own_url.wait());
            let onward = client
                .get(format!("{behind}{}", request.uri()))
                .headers(request.headers().clone());
            async move {
                let form = HashMap::<_, _>::from_iter(
                    url::form_urlencoded::parse(request.body()).into_owned(),
                );
                let expected = [
                    ("grant_type", "refresh_token"),
                    ("refresh_token", "refresh"),
                    ("service", "gate"),
                    ("scope", "repository:team/all:pull"),
                ];
                if expected
                    .iter()
                    .all(|(key, value)| form.get(*key).is_some_and(|found| found == value))
                {
                    return reply(200, json!({"access_token": "access"}));
                }
                let is_admitted = request
                    .headers()
                    .get("authorization")
                    .is_some_and(|value| value == "Bearer access");
                if is_admitted && let Ok(answer) = onward.send().await {
                    return answer.into();
                }
                let mut refusal = reply(401, json!({"errors": []}));
                if let Ok(challenge) = challenge.parse() {
                    refusal.headers_mut().insert("www-authenticate", challenge);
                }
                refusal
            }
        }
    })?;
    own_url.get_or_init(|| server.url.clone());
    Ok(server)
}

#[test]
fn an_identity_token_is_exchanged_for_access() -> Result<()> {
    let scratch = Scratch::new()?;
    let registry = Registry::start(&scratch.path(""), json!({}))?;
    fs::copy(component("misbehaving")?, scratch.path("all.wasm"))?;
    scratch
        .run(&format!(
            "plugin push all.wasm oci://{}/team/all:1",
            registry.host
        ))?
        .ends(0, &[]);
    let gate = token_gate(&registry)?;
    let host = gate.url.trim_start_matches("http://");
    for (token, code, said) in [
        ("expired", 2, "the identitytoken was refused"),
        ("refresh", 0, "Misbehaving"),
    ] {
        let login = json!({"auth": STANDARD.encode("00000000:"), "identitytoken": token});
        scratch.write(
            "config.json",
            json!({"auths": {format!("{host}/team"): login}}).to_string(),
        )?;
        scratch
            .run(&format!("plugin inspect oci://{host}/team/all:1"))?
            .ends(code, &[said]);
    }
    Ok(())
}
