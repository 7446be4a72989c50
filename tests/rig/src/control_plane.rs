//! A real etcd and kube-apiserver on loopback, with kube-scheduler and the controllers on request.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    certificate, client, free_port,
    generate::objects::{resource_of, with},
    process::{Process, output},
    scripted::text,
};

const START_LIMIT: Duration = Duration::from_secs(1800);
/// Only what reseat does is audited: it runs as the user `reseat`, or as a service account.
const AUDIT_POLICY: &str = r#"{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [
    {"level": "None", "users": ["admin", "system:apiserver"]},
    {"level": "Request", "verbs": ["create", "update", "patch", "delete"]},
    {"level": "Metadata"}]}"#;

/// Requests as the administrator.
#[derive(Clone)]
pub struct Admin {
    /// Of the API server.
    pub url: String,
    client: reqwest::blocking::Client,
}

impl Admin {
    /// A request that has yet to be sent.
    pub fn request(&self, method: Method, path: &str) -> reqwest::blocking::RequestBuilder {
        self.client
            .request(method, format!("{}{path}", self.url))
            .bearer_auth("admin")
    }

    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let kind = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let reply = self
            .request(method, path)
            .header("content-type", kind)
            .body(body.map(Value::to_string).unwrap_or_default())
            .send()?;
        ensure!(
            reply.status().is_success(),
            "{path}: {} {}",
            reply.status(),
            reply.text()?
        );
        Ok(reply.json()?)
    }

    /// Anything but success is an error, here and below.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None)
    }

    /// The `items` of a collection.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path)?["items"].take())?)
    }

    /// A POST.
    pub fn create(&self, path: &str, object: &Value) -> Result<Value> {
        self.call(Method::POST, path, Some(object))
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.call(Method::PATCH, path, Some(patch))
    }

    /// Without a grace period.
    pub fn delete(&self, path: &str) -> Result<Value> {
        self.call(
            Method::DELETE,
            &format!("{path}?gracePeriodSeconds=0"),
            None,
        )
    }
}

/// Stops when dropped.
pub struct ControlPlane {
    /// For a test's own requests, which are not audited.
    pub admin: Admin,
    controllers: Vec<Process>,
    api_server: Option<Process>,
    _etcd: Process,
    ports: (u16, u16),
    home: TempDir,
}

impl ControlPlane {
    /// Writes the objects straight into etcd, since the API would reset their status and age.
    pub fn start(objects: impl IntoIterator<Item = Value>) -> Result<Self> {
        let home = TempDir::new()?;
        let [etcd_port, peer_port, port] = [(); 3].map(|()| free_port());
        let (cert, key) = certificate()?;
        let signer = rcgen::KeyPair::generate()?;
        let tokens = "admin,admin,admin,system:masters\nreseat,reseat,reseat,system:masters\n";
        let files = [
            ("tls.crt", &*cert),
            ("tls.key", &key),
            ("sa.key", &signer.serialize_pem()),
            ("sa.pub", &signer.public_key_pem()),
            ("tokens", tokens),
            ("audit.json", AUDIT_POLICY),
        ];
        files
            .iter()
            .try_for_each(|(name, text)| fs::write(home.path().join(name), text))?;
        let url = format!("http://127.0.0.1:{etcd_port}");
        let peer = format!("http://127.0.0.1:{peer_port}");
        let flags = format!(
            "--data-dir=etcd --quota-backend-bytes=8000000000 --snapshot-count=1000 --logger=zap --enable-grpc-gateway \
             --listen-client-urls={url} --advertise-client-urls={url} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        let mut etcd = launch(home.path(), "etcd", &flags)?;
        let client = client()?;
        etcd.wait_until(START_LIMIT, "etcd", |_| {
            client
                .get(format!("{url}/health"))
                .send()
                .is_ok_and(|reply| reply.status().is_success())
        })?;
        let mut puts = objects.into_iter().map(|object| put(&object)).peekable();
        while puts.peek().is_some() {
            let batch = json!({"success": puts.by_ref().take(100).collect::<Vec<_>>()});
            client
                .post(format!("{url}/v3/kv/txn"))
                .json(&batch)
                .send()?
                .error_for_status()?;
        }
        let admin = Admin {
            url: format!("https://127.0.0.1:{port}"),
            client,
        };
        let mut plane = Self {
            admin,
            controllers: Vec::new(),
            api_server: None,
            _etcd: etcd,
            ports: (etcd_port, port),
            home,
        };
        plane.kubeconfig_as(
            "admin.kubeconfig",
            &plane.admin.url,
            &json!({"token": "admin"}),
        )?;
        plane.kubeconfig_as("kubeconfig", &plane.admin.url, &json!({"token": "reseat"}))?;
        plane.start_api_server()?;
        Ok(plane)
    }

    /// A file in the control plane's own folder, which goes with it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file in the control plane's folder.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        fs::write(self.path(name), text)?;
        Ok(self.path(name))
    }

    /// Writes a kubeconfig with this `user` entry.
    pub fn kubeconfig_as(&self, name: &str, server: &str, user: &Value) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "rig",
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
            "clusters": [{"name": "rig", "cluster": {"server": server, "certificate-authority": self.path("tls.crt")}}],
            "users": [{"name": "rig", "user": user}],
        });
        self.write(name, &config.to_string())
    }

    /// Its process, to measure.
    pub fn api_server(&self) -> Result<&Process> {
        self.api_server
            .as_ref()
            .context("the API server is stopped")
    }

    /// Kills it. etcd goes on.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts it, and waits until it is ready.
    pub fn start_api_server(&mut self) -> Result<()> {
        let (etcd, port) = self.ports;
        let flags = format!(
            "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} --endpoint-reconciler-type=none \
             --etcd-servers=http://127.0.0.1:{etcd} --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
             --authorization-mode=RBAC --token-auth-file=tokens --service-cluster-ip-range=10.96.0.0/16 \
             --service-account-issuer=https://127.0.0.1 --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key \
             --disable-admission-plugins=ServiceAccount --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
             --audit-policy-file=audit.json --audit-log-path=audit.log"
        );
        let server = self
            .api_server
            .insert(launch(self.home.path(), "kube-apiserver", &flags)?);
        let answers = |path| {
            self.admin
                .request(Method::GET, path)
                .send()
                .is_ok_and(|reply| reply.status().is_success())
        };
        server.wait_until(START_LIMIT, "the API server", |_| {
            answers("/readyz") && answers("/api/v1/namespaces/kube-system")
        })
    }

    /// `profiles` are those of a KubeSchedulerConfiguration; `[]` is the default scheduler.
    pub fn start_scheduler(&mut self, profiles: &Value) -> Result<()> {
        self.start_scheduler_with(json!({"profiles": profiles}))
    }

    /// `settings` are merged into the KubeSchedulerConfiguration.
    pub fn start_scheduler_with(&mut self, settings: Value) -> Result<()> {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.path("admin.kubeconfig")}, "leaderElection": {"leaderElect": false},
        });
        self.write("scheduler.json", &with(config, settings).to_string())?;
        self.controllers.push(launch(
            self.home.path(),
            "kube-scheduler",
            "--config=scheduler.json --bind-address=127.0.0.1 --secure-port=0",
        )?);
        Ok(())
    }

    /// Those for Deployments, ReplicaSets, StatefulSets and disruption budgets.
    pub fn start_controllers(&mut self) -> Result<()> {
        self.start_controllers_and("")
    }

    /// The same with further ones, each after a comma.
    pub fn start_controllers_and(&mut self, more: &str) -> Result<()> {
        let flags = format!(
            "--kubeconfig=admin.kubeconfig --bind-address=127.0.0.1 --secure-port=0 --leader-elect=false \
                     --controllers=deployment,replicaset,statefulset,disruption{more} --kube-api-qps=200"
        );
        self.controllers
            .push(launch(self.home.path(), "kube-controller-manager", &flags)?);
        Ok(())
    }

    /// Runs kubectl as the administrator. A warning from the server is an error.
    pub fn kubectl(&self, words: &str) -> Result<String> {
        let mut command = Command::new("kubectl");
        command.current_dir(self.home.path()).args([
            "--kubeconfig=admin.kubeconfig",
            "--cache-dir=kubectl",
            "--warnings-as-errors",
        ]);
        output(command.args(words.split_whitespace()))
    }

    /// As `kubectl apply`, waiting for any CRDs.
    pub fn apply(&self, manifests: &str) -> Result<()> {
        self.write("manifests.yaml", manifests)?;
        self.kubectl("apply -f manifests.yaml")?;
        if manifests.contains("CustomResourceDefinition") {
            crate::wait("the CRDs", || {
                self.kubectl("wait --for=condition=Established crd --all")
                    .is_ok()
            })?;
            self.wait_for_watch_caches()?;
        }
        Ok(())
    }

    /// A custom kind's cache starts with the first request for it, and refuses watches until it has filled.
    fn wait_for_watch_caches(&self) -> Result<()> {
        for definition in self
            .admin
            .list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")?
        {
            let spec = &definition["spec"];
            let [group, version, plural] = [
                &spec["group"],
                &spec["versions"][0]["name"],
                &spec["names"]["plural"],
            ]
            .map(text);
            let cached = format!("/apis/{group}/{version}/{plural}?resourceVersion=0");
            crate::wait(&cached, || self.admin.get(&cached).is_ok())?;
        }
        Ok(())
    }

    /// Every request of reseat's so far, from the API server's audit log.
    pub fn requests(&self) -> Vec<Value> {
        fs::read_to_string(self.path("audit.log"))
            .unwrap_or_default()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The pods that the API server has evicted, in order, as `namespace/name`.
    pub fn evicted(&self) -> Vec<String> {
        let is_eviction = |request: &Value| {
            request["objectRef"]["subresource"] == "eviction"
                && request["responseStatus"]["code"] == 201
                && !request["requestURI"].to_string().contains("dryRun")
        };
        let name = |request: Value| {
            ["namespace", "name"]
                .map(|key| {
                    request["objectRef"][key]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned()
                })
                .join("/")
        };
        self.requests()
            .into_iter()
            .filter(is_eviction)
            .map(name)
            .collect()
    }
}

fn launch(home: &Path, program: &str, flags: &str) -> Result<Process> {
    Process::start(
        Command::new(program)
            .current_dir(home)
            .args(flags.split_whitespace()),
        &home.join(format!("{program}.log")),
    )
}

fn put(object: &Value) -> Value {
    let folder = match object["kind"].as_str().unwrap_or_default() {
        "Node" => "minions".into(),
        _ => resource_of(object),
    };
    let parts = [
        Some("/registry"),
        Some(&folder),
        object["metadata"]["namespace"].as_str(),
        object["metadata"]["name"].as_str(),
    ];
    let key = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
    json!({"requestPut": {"key": STANDARD.encode(key), "value": STANDARD.encode(object.to_string())}})
}
