//! Runs strategies and filters as WebAssembly components, with no files, network, environment or
//! real clock, and within limits. The built-ins have no privilege over any other component.

mod bindings;
mod built_ins;
mod call;
pub mod component;
mod contract;
mod disk_cache;
mod headroom;
mod imports;
mod outline;
mod output;
mod plugin;
mod state;
mod wasi_state;

use std::{path::PathBuf, sync::Arc};

use anyhow::{anyhow, ensure};
pub use contract::WIT;
pub use disk_cache::{DiskCache, digest};
pub use headroom::memory_limit;
use outline::Outline;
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
    component::{HasSelf, InstancePre, Linker},
};

/// The plugins that a policy can use. Cloning is cheap.
#[derive(Clone)]
pub struct Sandbox {
    linker: Linker<State>,
    plugins: Vec<Plugin>,
    cache: DiskCache,
}

impl Sandbox {
    /// With the built-ins. Compiled external components are kept under `cache`.
    pub fn new(cache: Option<PathBuf>) -> anyhow::Result<Self> {
        let engine = Engine::new(&component::config())?;
        let mut linker = Linker::new(&engine);
        bindings::StrategyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        Ok(Self {
            linker,
            plugins: built_ins::ALL
                .iter()
                .map(Plugin::built_in)
                .collect::<Result<_, _>>()?,
            cache: DiskCache::new(cache),
        })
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
        let outline = Outline::of(wasm)?;
        let is_filter = contract::check_outline(&outline, limits)?;
        let digest = digest(wasm);
        let component = (self.cache).compile(self.linker.engine(), wasm, &digest, &outline)?;
        let mut linker = self.linker.clone();
        let linked = imports::wasi::link(&mut linker, &component)
            .and_then(|()| linker.instantiate_pre(&component))
            .map_err(|error| contract::mismatch(&error))?;
        contract::check_exports(&linked, is_filter)?;
        let said = call::describe(&linked, limits)
            .map_err(|cause| anyhow!("the component failed to describe itself: {cause}"))?;
        Ok(Plugin {
            description: contract::description(said, is_filter, false)?,
            imports: Vec::from_iter(outline.imports.into_iter().map(|import| import.name)),
            size: wasm.len(),
            origin: Origin::External { digest },
            linked: Arc::new(linked.into()),
        })
    }

    /// Makes a loaded plugin available to policies. It has its name, whatever is built in, and is trusted no more for it.
    pub fn add(&mut self, plugin: Plugin) -> anyhow::Result<()> {
        let name = &plugin.description.name;
        ensure!(
            !name.eq_ignore_ascii_case(evictor::NAME),
            "the component calls itself {name}, which is part of the host and no plugin; give it another name"
        );
        let is_namesake = |known: &Plugin| known.description.name.eq_ignore_ascii_case(name);
        self.plugins
            .retain(|known| !known.description.built_in || !is_namesake(known));
        let taken = self.plugins.iter().find(|known| is_namesake(known));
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

    fn linked(&self, name: &str) -> Result<&InstancePre<State>, String> {
        let plugin = self
            .plugins
            .iter()
            .find(|plugin| plugin.description.name == name);
        if let Some(Plugin {
            origin: Origin::BuiltIn(built_in),
            linked,
            ..
        }) = plugin
            && linked.get().is_none()
        {
            let loaded = disk_cache::load(self.linker.engine(), built_in.code)
                .and_then(|component| self.linker.instantiate_pre(&component))
                .map_err(|error| format!("{name} does not load: {error:#}"))?;
            return Ok(linked.get_or_init(|| loaded));
        }
        plugin
            .and_then(|plugin| plugin.linked.get())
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
        call::configure(name, self.linked(name)?, args, limits)
    }
}

impl Plugins for Sandbox {
    fn run(&self, view: GateView) -> (GateView, Run) {
        match self.linked(&view.slot().plugin) {
            Ok(linked) => call::run(linked, view),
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
