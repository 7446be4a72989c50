//! Running the binary, and the small clusters and policies that many tests share.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub use anyhow::Result;
use anyhow::{Context, ensure};
use parking_lot::Mutex;
pub use reseat_rig::{
    control_plane::ControlPlane,
    generate::objects::{self, with},
    process::{Process, output},
    wait,
};
use reseat_rig::{
    free_port,
    server::{Server, reply},
};
pub use serde_json::{Value, json};

pub const CYCLE: &str = "Cycle finished";

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A folder of a test's own, in which the binary runs.
pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Result<Self> {
        let done = command.output()?;
        Ok(Self {
            code: done.status.code(),
            out: String::from_utf8(done.stdout)?,
            err: String::from_utf8(done.stderr)?,
        })
    }

    /// Checks the exit code, and that the output has each text.
    #[track_caller]
    pub fn ends(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert_eq!(self.code, Some(code), "{all}");
        for text in texts.iter() {
            assert!(all.contains(text), "{text:?} is not in:\n{all}");
        }
        self
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.out).with_context(|| self.err.clone())
    }
}

/// This build, unless `RESEAT_BINARY` names another, such as the optimized one.
pub fn binary() -> PathBuf {
    std::env::var_os("RESEAT_BINARY")
        .unwrap_or(env!("CARGO_BIN_EXE_reseat").into())
        .into()
}

/// The binary, cut off from the tester's own cluster, caches and credentials.
pub fn reseat(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(binary());
    command.current_dir(folder).args(words.split_whitespace());
    command
        .env("KUBECONFIG", folder.join("kubeconfig"))
        .env("RESEAT_CACHE_DIR", folder.join("cache"))
        .env("DOCKER_CONFIG", folder);
    for inherited in ["POD_NAME", "POD_NAMESPACE", "COLUMNS", "RUST_BACKTRACE"] {
        command.env_remove(inherited);
    }
    command
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::TempDir::new()?))
    }

    /// With the files `policy` and `cluster`.
    pub fn with(policy: &Value, objects: &[Value]) -> Result<Self> {
        let scratch = Self::new()?;
        scratch.write("policy", policy.to_string())?;
        scratch.write("cluster", list(objects).to_string())?;
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(name), contents)?)
    }

    pub fn run(&self, words: &str) -> Result<Ran> {
        Ran::of(&mut reseat(self.0.path(), words))
    }

    pub fn plan(&self, flags: &str) -> Result<Ran> {
        self.run(&format!(
            "plan --policy policy --snapshot cluster --now 2026-01-01T00:00:00Z -o json {flags}"
        ))
    }
}

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `namespace/name` of each entry, in order.
pub fn names(entries: &Value) -> Vec<String> {
    items(entries)
        .iter()
        .map(|entry| format!("{}/{}", text(&entry["namespace"]), text(&entry["name"])))
        .collect()
}

pub fn profile(name: &str, point: &str, plugin: &str, args: Value, evictor: Value) -> Value {
    json!({"name": name, "pluginConfig": [{"name": "DefaultEvictor", "args": evictor}, {"name": plugin, "args": args}], "plugins": {point: {"enabled": [plugin]}}})
}

pub fn policy(profiles: &[Value], top: Value) -> Value {
    with(
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": profiles}),
        top,
    )
}

pub fn lifetime(seconds: u32, evictor: Value) -> Value {
    profile(
        "age",
        "deschedule",
        "PodLifeTime",
        json!({"maxPodLifeTimeSeconds": seconds}),
        evictor,
    )
}

/// Evicts every pod that is older than a day.
pub fn evict_old(top: Value) -> Value {
    policy(&[lifetime(86_400, json!({}))], top)
}

pub fn relieve() -> Value {
    profile(
        "load",
        "balance",
        "LowNodeUtilization",
        json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}),
        json!({"nodeFit": true}),
    )
}

/// The nodes n1 and n2, and in namespace `shop` this many old pods on n1: web-00, web-01...
pub fn shop(pods: usize) -> Vec<Value> {
    let pods = (0..pods).map(|index| objects::pod("shop", "web", &format!("web-{index:02}"), "n1"));
    [
        objects::namespace("shop"),
        objects::node("n1", "a", 4),
        objects::node("n2", "a", 4),
    ]
    .into_iter()
    .chain(pods)
    .collect()
}

/// Builds a crate under `strategies/` with `reseat plugin build`.
pub fn component(crate_path: &str) -> Result<PathBuf> {
    static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = folder
        .join(Path::new(crate_path).file_name().context("no name")?)
        .with_extension("wasm");
    if !built.contains(&path) {
        output(
            reseat(folder, "plugin build --out")
                .arg(&path)
                .arg(repo("strategies").join(crate_path))
                .env("CARGO_TARGET_DIR", folder.join("../guests")),
        )?;
        built.push(path.clone());
    }
    Ok(path)
}

/// What tests do with reseat on a control plane. It runs in the plane's folder, so `kubeconfig` is found.
pub trait Live {
    fn reseat(&self, words: &str) -> Command;
    /// `reseat run` with this policy in the file `policy`, on a free loopback port.
    fn run_command(&self, policy: &Value, flags: &str) -> Result<Command>;
    fn spawn(&self, command: &mut Command) -> Result<Process>;

    fn run_once(&self, policy: &Value, flags: &str) -> Result<Ran> {
        Ran::of(&mut self.run_command(policy, flags)?)
    }

    fn run_for_good(&self, policy: &Value, flags: &str) -> Result<Process> {
        self.spawn(
            &mut self.run_command(policy, &format!("--descheduling-interval=300ms {flags}"))?,
        )
    }
}

impl Live for ControlPlane {
    fn reseat(&self, words: &str) -> Command {
        reseat(&self.path(""), words)
    }

    fn run_command(&self, policy: &Value, flags: &str) -> Result<Command> {
        put_policy(self, &policy.to_string())?;
        Ok(self.reseat(&format!(
            "--policy-config-file=policy --bind-address=127.0.0.1 --secure-port={} {flags}",
            free_port()
        )))
    }

    fn spawn(&self, command: &mut Command) -> Result<Process> {
        Process::start(command, &self.path(&format!("reseat-{}.log", free_port())))
    }
}

/// Swaps the file `policy` as a ConfigMap volume does: it is a link through a link to a folder.
pub fn put_policy(plane: &ControlPlane, text: &str) -> Result<()> {
    let folder = tempfile::TempDir::new_in(plane.path(""))?.keep();
    fs::write(folder.join("policy"), text)?;
    std::os::unix::fs::symlink(folder, plane.path("..data_tmp"))?;
    fs::rename(plane.path("..data_tmp"), plane.path("..data"))?;
    if !plane.path("policy").is_symlink() {
        std::os::unix::fs::symlink("..data/policy", plane.path("policy"))?;
    }
    Ok(())
}

/// Waits for this many further cycles, the first of which may have begun already.
pub fn more_cycles(process: &mut Process, cycles: usize) -> Result<()> {
    process.wait_for(CYCLE, process.count(CYCLE) + cycles)
}

/// `https://127.0.0.1:PORT` of a running reseat.
pub fn address(process: &mut Process) -> Result<String> {
    process.wait_for("serving on ", 1)?;
    let log = process.log();
    Ok(log
        .split("serving on ")
        .nth(1)
        .and_then(|rest| rest.split(['\n', '"']).next())
        .context("no address")?
        .into())
}

/// The status code and body of a GET.
pub fn fetch(url: &str) -> Result<(u16, String)> {
    let reply = reseat_rig::client()?.get(url).send()?;
    Ok((reply.status().as_u16(), reply.text()?))
}

/// The sum of the series whose line has all these parts.
pub fn metric(process: &mut Process, parts: &[&str]) -> Result<f64> {
    let (_, text) = fetch(&format!("{}/metrics", address(process)?))?;
    let lines = text
        .lines()
        .filter(|line| line.starts_with(parts[0]) && parts.iter().all(|part| line.contains(part)));
    Ok(lines
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum())
}

/// Defines a kind with any contents, as a stand-in for the product that owns it.
pub fn define_kind(plane: &ControlPlane, group: &str, kind: &str, scope: &str) -> Result<()> {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]});
    plane.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec}).to_string())
}

pub enum Admission {
    Allow,
    Deny(u16, &'static str),
    Hang,
}

/// A real admission webhook on evictions, which decides by the pod's name.
pub fn eviction_webhook(plane: &ControlPlane, decide: fn(&str) -> Admission) -> Result<Server> {
    use base64::Engine;
    const PROBE: &str = "webhook-probe";
    let pair = reseat_rig::certificate()?;
    let server = Server::start(Some(&pair), move |request| async move {
        let review: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let name = text(&review["request"]["name"]);
        let response = match if name == PROBE {
            Admission::Deny(403, PROBE)
        } else {
            decide(name)
        } {
            Admission::Allow => json!({"allowed": true}),
            Admission::Deny(code, message) => {
                json!({"allowed": false, "status": {"code": code, "message": message}})
            }
            Admission::Hang => std::future::pending().await,
        };
        reply(
            200,
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": with(response, json!({"uid": review["request"]["uid"]}))}),
        )
    })?;
    let webhook = json!({
        "name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": server.url, "caBundle": base64::engine::general_purpose::STANDARD.encode(&pair.0)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
    });
    plane.admin.create(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &json!({"metadata": {"name": "test"}, "webhooks": [webhook]}),
    )?;
    let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": PROBE}});
    let evict = || {
        plane.admin.create(
            &format!("/api/v1/namespaces/default/pods/{PROBE}/eviction"),
            &probe,
        )
    };
    wait("the webhook", || {
        evict().is_err_and(|error| error.to_string().contains("denied the request"))
    })?;
    Ok(server)
}

/// Renders the chart for namespace `reseat`, and returns the manifests.
pub fn chart(flags: &str) -> Result<String> {
    output(
        Command::new("helm")
            .current_dir(repo("tests/fixtures"))
            .args([
                "template",
                "reseat",
                "../../deploy/helm/reseat",
                "--namespace=reseat",
            ])
            .args(flags.split_whitespace()),
    )
}

/// Installs the chart in a namespace that enforces `restricted`, and makes `kubeconfig` its account's.
pub fn install_chart(plane: &ControlPlane, flags: &str) -> Result<()> {
    restricted_namespace(plane, "reseat")?;
    plane.apply(&chart(flags)?)?;
    act_as(plane, "reseat", "reseat", "")
}

pub fn restricted_namespace(plane: &ControlPlane, name: &str) -> Result<()> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    plane.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}).to_string(),
    )
}

/// Puts a new token of a service account in the file `token`, which `kubeconfig` then uses.
pub fn act_as(
    plane: &ControlPlane,
    namespace: &str,
    account: &str,
    token_flags: &str,
) -> Result<()> {
    let token = plane.kubectl(&format!(
        "create token {account} -n {namespace} {token_flags}"
    ))?;
    ensure!(!token.is_empty(), "no token");
    plane
        .kubeconfig_as(
            "kubeconfig",
            &plane.admin.url,
            &json!({"tokenFile": plane.write("token", token.trim())?}),
        )
        .map(drop)
}

/// A Deployment that passes the `restricted` level, in namespace `shop`.
pub fn deployment(app: &str, replicas: u32, millicores: u32, spec: Value) -> Value {
    let mut containers = objects::containers(millicores, 4 * millicores);
    containers[0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let spec = with(
        json!({"containers": containers, "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}}),
        spec,
    );
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": spec});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app, "namespace": "shop"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}})
}

/// Waits until `shop` has exactly this many pods, all Ready, and returns them.
pub fn settled(plane: &ControlPlane, count: usize) -> Result<Vec<Value>> {
    reseat_rig::wait_within(
        std::time::Duration::from_secs(120),
        "the pods to be Ready",
        || {
            let pods = plane.admin.list("/api/v1/namespaces/shop/pods").ok()?;
            (pods.len() == count && pods.iter().all(reseat_rig::kubelet::is_serving))
                .then_some(pods)
        },
    )
}

/// Starts a real Prometheus on loopback, scraping one target each second. Returns its URL too.
pub fn prometheus(plane: &ControlPlane, target: &str) -> Result<(Process, String)> {
    let (scheme, host) = target.split_once("://").context("no URL")?;
    let port = free_port();
    let job = json!({"job_name": "test", "scheme": scheme, "honor_labels": true, "tls_config": {"insecure_skip_verify": true}, "static_configs": [{"targets": [host]}]});
    let config = plane.write(
        "prometheus.yaml",
        &json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}).to_string(),
    )?;
    let mut command = Command::new("prometheus");
    command
        .arg("--config.file")
        .arg(config)
        .arg("--storage.tsdb.path")
        .arg(plane.path("tsdb"))
        .arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let process = plane.spawn(&mut command)?;
    let url = format!("http://127.0.0.1:{port}");
    wait("the first scrape", || {
        query(&url, "up == 1").is_ok_and(|series| !series.is_empty())
    })?;
    Ok((process, url))
}

pub fn query(prometheus: &str, query: &str) -> Result<Vec<Value>> {
    let reply: Value = reseat_rig::client()?
        .post(format!("{prometheus}/api/v1/query"))
        .form(&[("query", query)])
        .send()?
        .error_for_status()?
        .json()?;
    Ok(items(&reply["data"]["result"]).to_vec())
}

/// How many seeded clusters a test tries: the number in this variable, or else `sample`.
pub fn seeds(variable: &str, sample: u64) -> Result<std::ops::Range<u64>> {
    Ok(0..std::env::var(variable).map_or(Ok(sample), |count| count.parse())?)
}
