//! `reseat plugin`: making, building, inspecting and shipping components.

mod build;
pub mod oci;
mod scaffold;

use std::path::Path;

use anyhow::Result;
use reseat_engine::{
    policy::settings::{Limits, PluginSettings},
    problem::Problems,
};
use reseat_sandbox::Plugin;
use serde_json::json;

use crate::{
    Outcome,
    args::{ClusterFlags, PluginCommand, PluginFlags, RegistryFlags},
    load::{Loader, read_component},
    output::{self, table::table},
};

fn points(plugin: &Plugin) -> Vec<&'static str> {
    plugin.description.points.iter().map(|point| point.name()).collect()
}

fn loader(registry: &RegistryFlags) -> Result<Loader> {
    Loader::new(&PluginFlags { plugins: Vec::new(), cache_dir: registry.cache_dir.clone() }, None)
}

fn refused(source: impl ToString) -> impl FnOnce(anyhow::Error) -> Problems {
    move |error| Problems::one(&source.to_string(), "", format!("{error:#}"), "")
}

pub async fn dispatch(command: PluginCommand) -> Result<Outcome> {
    match command {
        PluginCommand::New { name, filter } => {
            scaffold::create(&name, filter)?;
            output::print(|out| {
                output::line(
                    out,
                    format!("Made {0}. Next: cd {0} && reseat plugin build && reseat test .", name.display()),
                )
            })?;
        }
        PluginCommand::Build { folder, out } => {
            let (wasm, name) = build::component(&folder)?;
            let plugin = Loader::new(&PluginFlags::default(), None)?.sandbox.load(&wasm, Limits::default())?;
            let path = out.unwrap_or_else(|| folder.join(format!("{name}.wasm")));
            std::fs::write(&path, &wasm)?;
            output::print(|out| {
                output::line(
                    out,
                    format!("Built {} as {} ({})", plugin.description.name, path.display(), plugin.digest()),
                )
            })?;
        }
        PluginCommand::Inspect { plugin: source, output: syntax, registry } => {
            let loader = loader(&registry)?;
            let plugin = match loader.sandbox.plugins().iter().find(|plugin| plugin.description.name == source) {
                Some(built_in) => built_in.clone(),
                None => loader
                    .component(&source, Path::new(""), &PluginSettings::default(), &registry.insecure_registry)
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
            let loader = Loader::new(&plugins, Some(ClusterFlags::default().connection()))?;
            let sandbox = match policy {
                Some(path) => loader.file(&path).await?.sandbox,
                None => loader.without_policy().await?,
            };
            let rows = sandbox.plugins().iter().map(|plugin| {
                let about = &plugin.description;
                let origin = if about.built_in { "built-in".into() } else { plugin.digest()[..19].to_owned() };
                [about.name.clone(), about.version.clone(), points(plugin).join(", "), origin, about.summary.clone()]
            });
            output::print(|out| table(out, Some(["NAME", "VERSION", "RUNS AT", "SOURCE", "SUMMARY"]), rows))?;
        }
        PluginCommand::Push { file, reference, registry } => {
            let wasm = read_component(&file, Limits::default()).map_err(refused(file.display()))?;
            let plugin = loader(&registry)?.sandbox.load(&wasm, Limits::default()).map_err(refused(file.display()))?;
            let pinned = oci::push(
                &oci::parse(&reference).map_err(refused(&reference))?,
                wasm,
                &plugin,
                &registry.insecure_registry,
            )
            .await?;
            output::print(|out| output::line(out, pinned))?;
        }
    }
    Ok(Outcome::Done)
}
