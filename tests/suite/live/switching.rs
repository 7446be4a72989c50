//! Coming from upstream: an upgrade of its release, and the kubeconfigs that kubectl takes.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::mpsc,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reseat_rig::server::{Server, reply};

use crate::support::*;

const OWN_IMAGE: &str = "--set image.repository=registry.example.com/team/reseat";

fn helm(plane: &ControlPlane, words: &str) -> Result<Ran> {
    let mut command = Command::new("helm");
    command
        .current_dir(repo(""))
        .args(words.split_whitespace())
        .arg("--namespace=kube-system");
    command
        .env("KUBECONFIG", plane.path("admin.kubeconfig"))
        .env("KUBECACHEDIR", plane.path("kubectl"));
    Ran::of(&mut command)
}

/// The name of a release's one workload, and its pod template.
fn workload(plane: &ControlPlane, release: &str) -> Result<(String, Value)> {
    let found = plane.kubectl(&format!(
        "get deployments,cronjobs -n kube-system -o json -l app.kubernetes.io/instance={release}"
    ))?;
    let found: Value = serde_json::from_str(&found)?;
    let [only] = items(&found["items"]) else {
        anyhow::bail!("not one workload: {found}")
    };
    let owner = only.pointer("/spec/jobTemplate").unwrap_or(only);
    Ok((
        text(&only["metadata"]["name"]).into(),
        owner["spec"]["template"].clone(),
    ))
}

#[test]
fn an_upgrade_of_upstreams_release_keeps_its_names_and_labels_and_can_be_rolled_back() -> Result<()>
{
    let plane = ControlPlane::start(shop(0))?;
    let named = "--set kind=Deployment,fullnameOverride=descheduler";
    for (release, installed, upgraded) in [
        ("a-descheduler", "", "--reuse-values"),
        ("b-descheduler", "--set kind=Deployment", "--reuse-values"),
        ("c", named, named),
    ] {
        helm(
            &plane,
            &format!("install {release} tests/fixtures/earlier-chart {installed}"),
        )?
        .ends(0, &[]);
        let (name, before) = workload(&plane, release)?;
        helm(
            &plane,
            &format!("upgrade {release} deploy/helm/reseat {upgraded} {OWN_IMAGE}"),
        )?
        .ends(0, &[]);
        let (new_name, after) = workload(&plane, release)?;
        assert_eq!(
            (&new_name, &after["metadata"]["labels"]),
            (&name, &before["metadata"]["labels"])
        );
        let [container] = items(&after["spec"]["containers"]) else {
            anyhow::bail!("not one container: {after}")
        };
        assert_eq!(container["image"], "registry.example.com/team/reseat:0.1.0");
        assert_eq!(
            container["readinessProbe"].is_object(),
            !installed.is_empty()
        );

        helm(&plane, &format!("rollback {release}"))?.ends(0, &[]);
        assert_eq!(workload(&plane, release)?, (name, before));
    }

    // A release of reseat's own keeps its names, and so its history, whatever it is called.
    helm(&plane, "install d-descheduler deploy/helm/reseat")?.ends(0, &["maxUnavailable: 25%"]);
    helm(&plane, "upgrade d-descheduler deploy/helm/reseat")?.ends(0, &[]);
    assert_eq!(workload(&plane, "d-descheduler")?.0, "d-descheduler-reseat");
    Ok(())
}

/// Takes any connection to the API server, by CONNECT or SOCKS 5, and reports which it was.
fn forward_proxy(plane: &ControlPlane) -> Result<(String, mpsc::Receiver<&'static str>)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let target = plane.admin.url.replace("https://", "");
    let (sender, protocols) = mpsc::channel();
    let serve = move |mut client: TcpStream| {
        let mut request = [0; 1024];
        let length = client.read(&mut request)?;
        if request[..length].starts_with(b"CONNECT") {
            sender.send("http")?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            sender.send("socks")?;
            client.write_all(&[5, 0])?;
            anyhow::ensure!(client.read(&mut request)? > 0, "no request");
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        }
        let server = TcpStream::connect(&target)?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        anyhow::Ok(())
    };
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(serve));
    Ok((address, protocols))
}

/// Plans with the plane's kubeconfig, changed by these entries and run with these variables.
fn plan_with(
    plane: &ControlPlane,
    cluster: Value,
    user: Value,
    variables: &[(&str, &str)],
) -> Result<Ran> {
    let path = plane.kubeconfig_as("kubeconfig", &plane.admin.url, &user)?;
    let mut config: Value = serde_json::from_slice(&fs::read(&path)?)?;
    let entry = &mut config["clusters"][0]["cluster"];
    *entry = with(entry.take(), cluster);
    fs::write(path, config.to_string())?;
    Ran::of(
        plane
            .reseat("plan --policy policy")
            .envs(variables.iter().copied()),
    )
}

fn token_files_and_proxies_work(plane: &ControlPlane) -> Result<()> {
    let (proxy, protocols) = forward_proxy(plane)?;
    let user = json!({"tokenFile": plane.write("token", "reseat\r\n")?});
    let environment = [
        ("HTTPS_PROXY", proxy.as_str()),
        ("NO_PROXY", "other.example,"),
    ];
    // Only the proxy knows this name.
    let remote = json!({"server": "https://api.invalid", "tls-server-name": "localhost"});
    for (cluster, protocol) in [
        (json!({}), None),
        (remote, Some("http")),
        (
            json!({"proxy-url": format!("socks5://{proxy}")}),
            Some("socks"),
        ),
    ] {
        plan_with(plane, cluster, user.clone(), &environment)?.ends(0, &["shop/web-00"]);
        assert_eq!(protocols.try_iter().last(), protocol);
    }
    let missing = json!({"tokenFile": plane.path("absent")});
    plan_with(plane, json!({}), missing, &[])?.ends(1, &["cannot read a token from"]);
    Ok(())
}

/// The issuer is a stand-in, and what it issues is one of the API server's own tokens.
fn an_expired_oidc_token_is_refreshed(plane: &ControlPlane) -> Result<()> {
    plane.kubectl("create serviceaccount person")?;
    plane.kubectl("create clusterrolebinding person --clusterrole=cluster-admin --serviceaccount=default:person")?;
    let fresh = plane.kubectl("create token person")?;
    let pair = (
        fs::read_to_string(plane.path("tls.crt"))?,
        fs::read_to_string(plane.path("tls.key"))?,
    );
    let issuer = Server::start(Some(&pair), move |request| {
        let host = request.headers()["host"].to_str().unwrap_or_default();
        let answer = if String::from_utf8_lossy(request.body()).contains("refresh_token=long-lived")
        {
            json!({"id_token": fresh.trim()})
        } else {
            json!({"token_endpoint": format!("https://{host}/token")})
        };
        async move { reply(200, answer) }
    })?;
    let expired = format!("e30.{}.", URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let config = json!({"idp-issuer-url": issuer.url, "client-id": "kubectl", "id-token": expired, "refresh-token": "long-lived"});
    let user = json!({"auth-provider": {"name": "oidc", "config": config}});
    let roots = plane.path("tls.crt").display().to_string();
    plan_with(plane, json!({}), user, &[("SSL_CERT_FILE", &roots)])?.ends(0, &["shop/web-00"]);
    Ok(())
}

#[test]
fn kubeconfigs_that_kubectl_takes_work() -> Result<()> {
    let plane = ControlPlane::start(shop(1))?;
    put_policy(&plane, &evict_old(json!({})).to_string())?;
    token_files_and_proxies_work(&plane)?;
    an_expired_oidc_token_is_refreshed(&plane)
}
