//! The image and the chart, on nodes that run containers.

use std::{io::Write, process::Command};

use reseat_rig::real_nodes::{Attempt, RealNodes};

use crate::support::*;

const UPGRADE: &str =
    "helm upgrade --install reseat dist/*.tgz -n reseat --wait --timeout 3m --values values.json";

fn web() -> Value {
    let mut web = deployment("web", 1, 10, json!({"terminationGracePeriodSeconds": 3}));
    let container = &mut web["spec"]["template"]["spec"]["containers"][0];
    container["image"] = "busybox:1".into();
    // It is slow to start, so that a plain eviction leaves a gap.
    container["args"] = json!([
        "sh",
        "-c",
        "/bin/busybox sleep 3; /bin/busybox httpd -f -p 8080 -h /www"
    ]);
    container["readinessProbe"] = json!({"httpGet": {"port": 8080}, "periodSeconds": 1});
    container["resources"] = json!({});
    web
}

fn values(more: Value) -> String {
    let taints = profile(
        "taints",
        "deschedule",
        "RemovePodsViolatingNodeTaints",
        json!({}),
        json!({}),
    );
    let values = json!({
        "suspend": true, "deschedulingInterval": "1s", "securityContext": {"runAsUser": 1000},
        "readinessProbe": {"periodSeconds": 1}, "tolerations": [{"key": "leave", "operator": "Exists"}],
        "deschedulerPolicy": {"profiles": [taints]},
    });
    with(values, more).to_string()
}

/// Without kube-proxy, the client asks a Ready endpoint of the Service itself. It writes a line for each attempt.
const POLL: &str = r#"
    until [ -e stop ]; do
      address=$(kubectl get endpoints web -n shop -o 'jsonpath={.subsets[0].addresses[0].ip}' 2>/dev/null)
      echo "$(busybox wget -qO- "http://${address:-127.0.0.1}:8080" || echo gap) $address"
      sleep 0.2
    done >>polls 2>/dev/null &"#;

/// Taints the node of web's pod, and no other.
const TAINT: &str = "
    kubectl taint nodes --all leave- 2>/dev/null || true
    kubectl taint node $(kubectl get pods -n shop -o 'jsonpath={.items[0].spec.nodeName}') leave:NoSchedule";

struct Site(RealNodes);

impl Site {
    fn run(&self, script: &str) -> Result<Ran> {
        Ran::of(&mut self.0.shell(script))
    }

    fn out(&self, script: &str) -> Result<String> {
        output(&mut self.0.shell(script))
    }

    fn wait_for(&self, script: &str, text: &str) -> Result<()> {
        let found = wait(text, || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            self.out(script).is_ok_and(|said| said.contains(text))
        });
        found.map_err(|error| error.context(format!("{:?}", self.out(script))))
    }

    /// The node of web's pod, once there is just one and it is Ready.
    fn node_of_web(&self) -> Result<String> {
        let pods = "kubectl get pods -n shop -o 'jsonpath=<{.items[*].status.containerStatuses[0].ready}>'";
        self.wait_for(pods, "<true>")?;
        self.out("kubectl get pods -n shop -o 'jsonpath={.items[0].spec.nodeName}'")
    }

    /// Ends the polls, which must have been answered by an old pod and by its replacement.
    fn assert_no_gap(&self) -> Result<()> {
        self.wait_for("cut -d' ' -f2 polls | sort -u | wc -l", "2")?;
        let polls = self.out("touch stop; sleep 2; cat polls; rm polls stop")?;
        let answers = std::collections::BTreeSet::from_iter(polls.lines());
        let is_served = |answer: &&str| answer.starts_with("served 10.244.");
        assert!(
            answers.len() == 2 && answers.iter().all(is_served),
            "{answers:?}"
        );
        Ok(())
    }

    fn a_cron_job_evicts(&self) -> Result<()> {
        let origin = self.node_of_web()?;
        self.0.write("values.json", &values(json!({})))?;
        self.out(&format!(
            "{UPGRADE}; {TAINT}; kubectl create job once -n reseat --from cronjob/reseat"
        ))?;
        self.run("kubectl wait job/once -n reseat --for condition=Complete --timeout 2m; kubectl logs job/once -n reseat")?
            .ends(0, &["Evicted pod", "evicted=1"]);
        self.out("kubectl delete job once -n reseat; kubectl taint nodes --all leave- || true")?;
        assert_ne!(self.node_of_web()?, origin);
        Ok(())
    }

    fn a_deployment_moves_a_lone_replica_without_a_gap(&self) -> Result<()> {
        let origin = self.node_of_web()?;
        // The eviction before this one has been judged by no cycle, and the breaker would wait for that.
        let reseat =
            json!({"moves": {"steer": true, "surge": true}, "loopBreaker": {"enabled": false}});
        self.0.write(
            "values.json",
            &values(json!({"kind": "Deployment", "deschedulerPolicy": {"reseat": reseat}})),
        )?;
        self.out(&format!("{UPGRADE}; {POLL} {TAINT}"))?;
        let log = "kubectl logs deployment/reseat -n reseat";
        self.wait_for(log, "Move finished")?;
        assert_ne!(self.node_of_web()?, origin);
        self.run("kubectl get mutatingwebhookconfigurations -o 'jsonpath={..clientConfig.service.namespace}'")?.ends(0, &["reseat"]);
        self.run("kubectl get --raw /metrics | grep ^apiserver_admission_webhook_request_total")?
            .ends(0, &[r#"code="200",name="steer.reseat.dev""#]);

        self.assert_no_gap()?;
        self.run("grep -l descheduler /proc/[0-9]*/comm | sed s/comm/status/ | xargs grep ^Gid")?
            .ends(0, &["Gid:\t1000"]);
        Ok(())
    }

    /// Ends with the chart as it was before.
    fn kubectl_drains_the_node_of_the_leader_and_a_lone_replica_without_a_gap(&self) -> Result<()> {
        const PODS: &str = "kubectl get pods -n reseat -l app.kubernetes.io/name=reseat";
        const LEADER: &str = "kubectl get lease descheduler -n kube-system -o 'jsonpath={.spec.holderIdentity}' | cut -d_ -f1";
        self.out(&format!(
            "kubectl taint nodes --all leave- || true; {UPGRADE} --set drains.enabled=true"
        ))?;
        self.wait_for(&format!("{PODS} -o name | wc -l"), "2")?;
        self.run(&format!("{PODS} -o 'jsonpath={{range .items[*]}}{{.spec.nodeName}}{{\"\\n\"}}{{end}}' | sort -u | wc -l"))?
            .ends(0, &["2"]);
        self.wait_for(
            &format!("kubectl logs $({LEADER}) -n reseat"),
            "drains now wait",
        )?;
        let origin = self.out(&format!(
            "kubectl get pod $({LEADER}) -n reseat -o 'jsonpath={{.spec.nodeName}}'"
        ))?;
        let other = self.node_of_web()?;
        if other != origin {
            self.out(&format!(
                "kubectl cordon {other}; kubectl delete pods --all -n shop"
            ))?;
            assert_eq!(self.node_of_web()?, origin);
            self.out(&format!("kubectl uncordon {other}"))?;
        }
        self.run(&format!(
            "{POLL} until [ -s polls ]; do sleep 0.1; done; kubectl drain {origin} --timeout 3m"
        ))?
        .ends(
            0,
            &[
                "evicting pod reseat/reseat-",
                "evicting pod shop/web-",
                "drained",
            ],
        );
        assert_ne!(self.node_of_web()?, origin);
        self.assert_no_gap()?;
        self.wait_for(
            "kubectl get configmaps -n reseat -o name | grep -c moves || true",
            "0",
        )?;
        self.out(&format!("kubectl uncordon {origin}; {UPGRADE}"))?;
        self.wait_for(&format!("{PODS} -o name | wc -l"), "1")
    }

    fn a_bad_policy_shows_at_once(&self) -> Result<()> {
        const CAUSE: &str = "did you mean maxUnavailable?";
        let bad = format!("{UPGRADE} --set deschedulerPolicy.reseat.maxUnavailabel=1");
        let pods = "kubectl get pods -n reseat -l app.kubernetes.io/name=reseat -o json";
        let uid = |pods: String| {
            anyhow::Ok(serde_json::from_str::<Value>(&pods)?["items"][0]["metadata"]["uid"].take())
        };
        let running = uid(self.out(pods)?)?;
        self.run(&bad)?
            .ends(1, &["pre-upgrade hooks failed", CAUSE]);
        assert_eq!(uid(self.out(pods)?)?, running);

        self.run(&format!("{bad} --set checkPolicy=false --timeout 5s"))?
            .ends(1, &["UPGRADE FAILED"]);
        self.wait_for(pods, CAUSE)
    }
}

#[test]
fn the_image_runs_from_the_chart_under_restricted() -> Result<()> {
    let home = tempfile::TempDir::new()?;
    output(
        Command::new(repo("scripts/release"))
            .arg(home.path().join("dist"))
            .arg(binary()),
    )?;
    let site = match RealNodes::start(home)? {
        Attempt::Started(nodes) => Site(nodes),
        // Past the test harness, which hides what a passing test prints.
        Attempt::Unsupported(why) => {
            return Ok(write!(std::io::stderr(), "SKIPPED the real nodes: {why}")?);
        }
    };
    site.0.write("web.json", &web().to_string())?;
    site.out(
        "for name in reseat shop; do
           kubectl create namespace $name
           kubectl label namespace $name pod-security.kubernetes.io/enforce=restricted
         done
         kubectl apply -f web.json
         kubectl expose deployment web -n shop --port 8080",
    )?;
    site.a_cron_job_evicts()?;
    site.a_deployment_moves_a_lone_replica_without_a_gap()?;
    site.kubectl_drains_the_node_of_the_leader_and_a_lone_replica_without_a_gap()?;
    site.a_bad_policy_shows_at_once()?;

    site.out("helm uninstall reseat -n reseat --wait")?;
    let left = site.out(
        "kubectl get configmaps,jobs,secrets,mutatingwebhookconfigurations,validatingwebhookconfigurations -n reseat -o name",
    )?;
    assert_eq!(
        Vec::from_iter(left.lines()),
        [
            "configmap/kube-root-ca.crt",
            "configmap/reseat-history",
            "job.batch/reseat-check"
        ]
    );
    Ok(())
}
