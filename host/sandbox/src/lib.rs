//! Runs strategies and filters as WebAssembly components, with no files, network, environment or
//! clock, and within limits. The built-ins have no privilege over any other component.

mod bindings;
mod call;
pub mod component;
mod contract;
mod disk_cache;
mod imports;
mod plugin;
mod state;

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
pub use disk_cache::{DiskCache, digest};
use plugin::Origin;
pub use plugin::Plugin;
use reseat_engine::{
    gate::GateView,
    plan::{Plugins, Run},
    policy::{Catalog, Configured, Description, evictor, settings::Limits},
};
use state::State;
use wasmtime::{
    Engine,
    component::{Component, HasSelf, Linker},
};

/// Each built-in as a component, and as machine code.
static BUILT_INS: &[(&[u8], &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

/// The plugins that a policy can use. Cloning is cheap.
#[derive(Clone)]
pub struct Sandbox {
    linker: Linker<State>,
    plugins: Vec<Plugin>,
    cache: DiskCache,
}

impl Sandbox {
    /// With the built-ins loaded. Compiled external components are kept under `cache`.
    pub fn new(cache: Option<PathBuf>) -> anyhow::Result<Self> {
        let engine = Engine::new(&component::config())?;
        let mut linker = Linker::new(&engine);
        bindings::StrategyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let mut sandbox = Self {
            linker,
            plugins: Vec::new(),
            cache: DiskCache::new(cache),
        };
        for (wasm, code) in BUILT_INS {
            let plugin = sandbox.link(
                &disk_cache::load(&engine, code)?,
                wasm.len(),
                Origin::BuiltIn(wasm),
                Limits::default(),
            );
            sandbox
                .plugins
                .push(plugin.context("a built-in plugin does not load")?);
        }
        Ok(sandbox)
    }

    /// Where compiled and pulled components are kept.
    pub fn cache(&self) -> &DiskCache {
        &self.cache
    }

    /// The built-ins, and then those that were added.
    pub fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    /// Checks and compiles a component. An error says what was found and what was expected.
    pub fn load(&self, wasm: &[u8], limits: Limits) -> anyhow::Result<Plugin> {
        ensure!(
            wasm.len() <= limits.size,
            "the component is larger than its limit of {} bytes (limits.size)",
            limits.size
        );
        contract::check_header(wasm)?;
        let digest = digest(wasm);
        let component = self.cache.compile(self.linker.engine(), wasm, &digest)?;
        self.link(&component, wasm.len(), Origin::External { digest }, limits)
    }

    /// Makes a loaded plugin available to policies.
    pub fn add(&mut self, plugin: Plugin) -> anyhow::Result<()> {
        let name = &plugin.description.name;
        let taken = self
            .plugins
            .iter()
            .find(|known| known.description.name.eq_ignore_ascii_case(name));
        let is_built_in = name.eq_ignore_ascii_case(evictor::NAME)
            || taken.is_some_and(|known| known.description.built_in);
        ensure!(
            !is_built_in,
            "the component calls itself {name}, which is a built-in's name; give it another"
        );
        match taken {
            Some(known) => {
                ensure!(
                    known.origin == plugin.origin,
                    "two different components call themselves {name}"
                )
            }
            None => self.plugins.push(plugin),
        }
        Ok(())
    }

    fn link(
        &self,
        component: &Component,
        size: usize,
        origin: Origin,
        limits: Limits,
    ) -> anyhow::Result<Plugin> {
        let (imports, is_filter) = contract::check_world(component)?;
        let linked = self
            .linker
            .instantiate_pre(component)
            .map_err(|error| contract::mismatch(&error))?;
        contract::check_exports(&linked, is_filter)?;
        let said = call::describe(&linked, limits)
            .map_err(|cause| anyhow!("the component failed to describe itself: {cause}"))?;
        let description =
            contract::description(said, is_filter, matches!(origin, Origin::BuiltIn(_)))?;
        Ok(Plugin {
            description,
            imports,
            size,
            origin,
            linked,
        })
    }

    fn find(&self, name: &str) -> Result<&Plugin, String> {
        self.plugins
            .iter()
            .find(|plugin| plugin.description.name == name)
            .ok_or_else(|| format!("{name} is not loaded"))
    }
}

impl Catalog for Sandbox {
    fn descriptions(&self) -> Vec<&Description> {
        self.plugins
            .iter()
            .map(|plugin| &plugin.description)
            .collect()
    }

    fn configure(&self, name: &str, args: &str, limits: Limits) -> Result<Configured, String> {
        call::configure(self.find(name)?, args, limits)
    }
}

impl Plugins for Sandbox {
    fn run(&self, view: GateView) -> (GateView, Run) {
        match self.find(&view.slot().plugin) {
            Ok(plugin) => call::run(plugin, view),
            Err(cause) => (
                view,
                Run {
                    failure: Some(cause),
                    ..Run::default()
                },
            ),
        }
    }
}
