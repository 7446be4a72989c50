//! Rendering and installing the chart.

use std::process::Command;

use super::{ControlPlane, Result, act_as, json, output, repo};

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
    install_rendered(plane, &chart(flags)?)
}

/// As [`install_chart`], from manifests that a test has rendered.
pub fn install_rendered(plane: &ControlPlane, manifests: &str) -> Result<()> {
    restricted_namespace(plane, "reseat")?;
    plane.apply(manifests)?;
    act_as(plane, "reseat", "reseat", "")
}

pub fn restricted_namespace(plane: &ControlPlane, name: &str) -> Result<()> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    plane.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}).to_string(),
    )
}
