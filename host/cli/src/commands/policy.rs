//! The commands about a policy alone.

use anyhow::Result;
use clap::CommandFactory;
use reseat_cluster::Api;
use reseat_engine::{
    base::{problem::Problems, text::count},
    policy::{
        self, Policy,
        operator::{Facts, SCHEDULER},
    },
};

use crate::{
    args::{Cli, RenderArgs, ValidateArgs},
    exit::Exit,
    input::{Cluster, Source},
    output,
    shared_flags::PluginFlags,
};

/// Reads a cluster only if one is named, so that it works in CI.
pub async fn validate(ValidateArgs { inputs, strict }: ValidateArgs) -> Result<Exit> {
    let mut source = Source::new(&inputs.whereabouts);
    let mut policy = Policy::clone(&source.policy(&inputs).await?.policy);
    let mut warnings = policy.problems.warnings.len();
    if source.names_a_cluster() {
        if policy.packs() {
            policy.needs.objects.insert(SCHEDULER.need());
        }
        let snapshot = source.cluster(&[&policy]).await?.snapshot;
        for found in [policy.check(&snapshot)?, policy.coverage(&snapshot)] {
            found.log_warnings();
            warnings += found.warnings.len();
        }
    }
    if strict && warnings > 0 {
        return Err(Problems::one(
            "",
            "--strict",
            format!("the policy has {}", count(warnings, "warning")),
            "",
        )
        .into());
    }
    output::print(|out| {
        writeln!(
            out,
            "valid: {}, {} enabled",
            count(policy.profiles.len(), "profile"),
            count(policy.slots.len(), "plugin")
        )?;
        for slot in &policy.slots {
            if let Some(observed) = slot.observed {
                writeln!(
                    out,
                    "{} is only observed; {}",
                    slot.plugin,
                    observed.how_to_lift(&slot.plugin)
                )?;
            }
        }
        Ok(())
    })?;
    Ok(Exit::Done)
}

pub async fn render(
    RenderArgs {
        inputs,
        output: syntax,
    }: RenderArgs,
) -> Result<Exit> {
    let mut source = Source::new(&inputs.whereabouts);
    let policy = source.policy(&inputs).await?.policy;
    let cluster = cluster_for_render(&mut source, &policy).await?;
    if let Some(cluster) = &cluster {
        policy.check(&cluster.snapshot)?.log_warnings();
    }
    let expanded = policy
        .resource
        .as_ref()
        .zip(cluster)
        .map(|(resource, cluster)| resource.expand(&Facts::of(&cluster.snapshot)));
    output::print(|out| {
        output::document(out, expanded.as_ref().unwrap_or(&policy.document), syntax)
    })?;
    Ok(Exit::Done)
}

/// Only a KubeDescheduler's expansion depends on the cluster.
async fn cluster_for_render(source: &mut Source<'_>, policy: &Policy) -> Result<Option<Cluster>> {
    if policy.resource.is_none() && source.flags.snapshot.is_none() {
        return Ok(None);
    }
    if !source.names_a_cluster()
        && Api::connect(&source.flags.cluster.connection())
            .await
            .is_err()
    {
        tracing::warn!(
            "found no cluster, so the openshift- namespaces and the Route's URL are not filled in"
        );
        return Ok(None);
    }
    source.cluster(&[policy]).await.map(Some)
}

pub async fn schema(flags: PluginFlags) -> Result<Exit> {
    let sandbox = flags.loader(None)?.without_policy().await?;
    output::print(|out| output::json(out, &policy::editor_schema(&sandbox)))?;
    Ok(Exit::Done)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "reseat", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(Exit::Done)
}
