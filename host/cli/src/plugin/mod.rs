//! `reseat plugin`: making, building, measuring, inspecting and shipping components.

mod bench;
mod build;
mod go;
pub mod project;
mod scaffold;
mod world;

use std::path::Path;

use anyhow::Result;
use reseat_engine::{
    base::problem::Problems,
    policy::settings::{Limits, PluginSettings},
};
use reseat_plugins::{Loader, Verified, oci};
use reseat_sandbox::Plugin;
use serde_json::json;

use crate::{
    exit::Exit,
    files,
    output::{self, table::table},
    plugin_flags::{PluginCommand, RegistryFlags},
    shared_flags::{ClusterFlags, PluginFlags},
};

fn points(plugin: &Plugin) -> Vec<&'static str> {
    plugin
        .description
        .points
        .iter()
        .map(|point| point.name())
        .collect()
}

fn loader(registry: &RegistryFlags) -> Result<Loader> {
    PluginFlags {
        plugins: Vec::new(),
        keys: registry.keys.clone(),
        cache_dir: registry.cache_dir.clone(),
    }
    .loader(None)
}

fn refused(source: impl ToString) -> impl FnOnce(anyhow::Error) -> Problems {
    move |error| Problems::one(&source.to_string(), "", format!("{error:#}"), "")
}

async fn verified(source: &str, registry: &RegistryFlags) -> Result<Verified> {
    let loader = loader(registry)?;
    let entry = PluginSettings::default();
    let verified = loader.verified(source, Path::new(""), &entry, &registry.insecure_registry);
    Ok(verified.await.map_err(refused(source))?)
}

pub async fn dispatch(command: PluginCommand) -> Result<Exit> {
    match command {
        PluginCommand::Bench(flags) => return bench::bench(&flags).await,
        PluginCommand::Update { folder } => {
            let sdk = scaffold::update(&folder)?;
            output::print(|out| {
                output::line(
                    out,
                    format!("Updated {}. Next: reseat plugin build", sdk.display()),
                )
            })?;
        }
        PluginCommand::Verify {
            plugin: source,
            registry,
        } => {
            let verified = verified(&source, &registry).await?;
            let signer = verified.signer.as_deref().unwrap_or_default();
            output::print(|out| {
                output::line(
                    out,
                    format!("{source} ({}) is signed by {signer}", verified.digest()),
                )
            })?;
        }
        PluginCommand::New {
            name,
            filter,
            language,
        } => {
            scaffold::create(&name, language, filter)?;
            output::print(|out| {
                output::line(
                    out,
                    format!(
                        "Made {0}. Next: cd {0} && reseat plugin build && reseat test .",
                        name.display()
                    ),
                )
            })?;
        }
        PluginCommand::Build { folder, out } => {
            let (wasm, name) = build::component(&folder)?;
            let plugin = PluginFlags::default()
                .loader(None)?
                .sandbox
                .load(&wasm, Limits::default())?;
            let path = out.unwrap_or_else(|| folder.join(format!("{name}.wasm")));
            std::fs::write(&path, &wasm)?;
            output::print(|out| {
                output::line(
                    out,
                    format!(
                        "Built {} as {} ({})",
                        plugin.description.name,
                        path.display(),
                        plugin.digest()
                    ),
                )
            })?;
        }
        PluginCommand::Inspect {
            plugin: source,
            output: syntax,
            registry,
        } => {
            let loader = loader(&registry)?;
            let plugin = match loader
                .sandbox
                .plugins()
                .iter()
                .find(|plugin| plugin.description.name == source)
            {
                Some(built_in) => built_in.clone(),
                None => loader
                    .component(
                        &source,
                        Path::new(""),
                        &PluginSettings::default(),
                        &registry.insecure_registry,
                    )
                    .await
                    .map_err(refused(&source))?,
            };
            let about = &plugin.description;
            let facts = json!({
                "name": about.name, "version": about.version, "summary": about.summary, "digest": plugin.digest(), "size": plugin.size,
                "extensionPoints": points(&plugin), "imports": plugin.imports, "schema": about.args_schema,
            });
            output::print(|out| output::document(out, &facts, syntax))?;
        }
        PluginCommand::List { policy, plugins } => {
            let loader = plugins.loader(Some(ClusterFlags::default().connection()))?;
            let sandbox = match policy {
                Some(path) => files::load_policy(&loader, &path).await?.sandbox,
                None => loader.without_policy().await?,
            };
            let rows = sandbox.plugins().iter().map(|plugin| {
                let about = &plugin.description;
                let origin = if about.built_in {
                    "built-in".into()
                } else {
                    plugin.digest()[..19].to_owned()
                };
                [
                    about.name.clone(),
                    about.version.clone(),
                    points(plugin).join(", "),
                    origin,
                    about.summary.clone(),
                ]
            });
            output::print(|out| {
                table(
                    out,
                    &["Name", "Version", "Runs at", "Source", "Summary"],
                    rows,
                )
            })?;
        }
        PluginCommand::Push {
            file,
            reference,
            registry,
        } => {
            let component = verified(&file.display().to_string(), &registry).await?;
            let plugin = component
                .load(&loader(&registry)?.sandbox, Limits::default())
                .map_err(refused(file.display()))?;
            let pinned = oci::push(
                &oci::parse(&reference).map_err(refused(&reference))?,
                component,
                &plugin,
                &registry.insecure_registry,
            )
            .await?;
            output::print(|out| output::line(out, pinned))?;
        }
    }
    Ok(Exit::Done)
}
