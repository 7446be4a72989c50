//! What the two macros expand to. Not part of the SDK's interface.

use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Cluster, Filter, Objections, Plan, Pods, Point, Setup, Stage, Strategy, Trait, host};

pub mod strategy_world {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package reseat:sdk-strategy; world strategy-exports { export reseat:plugin/strategy@1.1.0; }",
        world: "reseat:sdk-strategy/strategy-exports",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_strategy",
    });
}

pub mod filter_world {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package reseat:sdk-filter; world filter-exports { export reseat:plugin/filter@1.1.0; }",
        world: "reseat:sdk-filter/filter-exports",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_filter",
    });
}

pub mod plugin_world {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package reseat:sdk-plugin; world plugin-exports { export reseat:plugin/plugin@1.1.0; }",
        world: "reseat:sdk-plugin/plugin-exports",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_plugin",
    });
}

pub(crate) use filter_world::exports::reseat::plugin::filter::{self, Objection};
pub(crate) use plugin_world::exports::reseat::plugin::plugin::{self, Description, Problem};
use strategy_world::exports::reseat::plugin::strategy;

/// Names an author's type and the version of the author's crate.
pub trait Exported {
    type Plugin;
    const VERSION: &str;
}

pub struct AsStrategy<E>(E);
pub struct AsFilter<E>(E);

/// Makes a [`Strategy`] the component's export.
#[macro_export]
macro_rules! strategy {
    ($plugin:ty) => {
        $crate::export_as!($plugin, AsStrategy, strategy_world, export_strategy);
    };
}

/// Makes a [`Filter`] the component's export.
#[macro_export]
macro_rules! filter {
    ($plugin:ty) => {
        $crate::export_as!($plugin, AsFilter, filter_world, export_filter);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_as {
    ($plugin:ty, $adapter:ident, $world:ident, $export:ident) => {
        const _: () = {
            struct Export;
            impl $crate::export::Exported for Export {
                type Plugin = $plugin;
                const VERSION: &str = env!("CARGO_PKG_VERSION");
            }
            type Adapter = $crate::export::$adapter<Export>;
            // A native linker refuses the export names, and native builds are only for tests.
            #[cfg(target_arch = "wasm32")]
    $crate::export::plugin_world::export_plugin!(Adapter with_types_in $crate::export::plugin_world);
            #[cfg(target_arch = "wasm32")]
    $crate::export::$world::$export!(Adapter with_types_in $crate::export::$world);
            let _: Option<Adapter> = None;
        };
    };
}

fn describe<T: JsonSchema>(
    name: &str,
    version: &str,
    summary: &str,
    points: &[&str],
    scope: &[&str],
) -> Description {
    let close = RecursiveTransform(|schema: &mut schemars::Schema| {
        if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(close);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let root = schema.ensure_object();
    root.entry("additionalProperties").or_insert(false.into());
    if let Value::Object(properties) = root.entry("properties").or_insert(Map::new().into()) {
        properties.extend(scope.iter().map(|key| (key.to_string(), Map::new().into())));
    }
    Description {
        name: name.into(),
        version: version.into(),
        summary: summary.into(),
        extension_points: points.iter().map(|point| point.to_string()).collect(),
        args_schema: Some(schema.as_value().to_string()),
    }
}

fn start<T: DeserializeOwned>(args: &str) -> Result<T, String> {
    std::panic::set_hook(Box::new(|panic| {
        host::log::write(host::log::Level::Error, &panic.to_string())
    }));
    serde_json::from_str(args).map_err(|error| error.to_string())
}

fn configure<T: DeserializeOwned>(
    args: &str,
    traits: &[Trait],
    check: fn(&T, &mut Setup),
) -> Vec<Problem> {
    let mut setup = Setup::default();
    for declared in traits {
        setup.declare(*declared);
    }
    match start(args) {
        Ok(plugin) => check(&plugin, &mut setup),
        Err(cause) => setup.refuse("", cause, "correct the value"),
    }
    setup.problems
}

impl<E: Exported<Plugin = S>, S: Strategy> plugin::Guest for AsStrategy<E> {
    fn describe() -> Description {
        let point = if S::POINT == Point::Balance {
            "balance"
        } else {
            "deschedule"
        };
        describe::<S>(S::NAME, E::VERSION, S::SUMMARY, &[point], S::SCOPE)
    }

    fn configure(args: String) -> Vec<Problem> {
        configure(&args, S::TRAITS, S::configure)
    }
}

impl<E: Exported<Plugin = S>, S: Strategy> strategy::Guest for AsStrategy<E> {
    fn run(args: String) -> Result<(), String> {
        start::<S>(&args)?
            .run(&Cluster(()), &mut Plan::default())
            .map_err(|error| error.to_string())
    }
}

impl<E: Exported<Plugin = F>, F: Filter> plugin::Guest for AsFilter<E> {
    fn describe() -> Description {
        describe::<F>(
            F::NAME,
            E::VERSION,
            F::SUMMARY,
            &["filter", "preEvictionFilter"],
            F::SCOPE,
        )
    }

    fn configure(args: String) -> Vec<Problem> {
        configure(&args, F::TRAITS, F::configure)
    }
}

impl<E: Exported<Plugin = F>, F: Filter> filter::Guest for AsFilter<E> {
    fn screen(
        args: String,
        extension_point: String,
        pods: Vec<u32>,
    ) -> Result<Vec<Objection>, String> {
        let stage = if extension_point == "filter" {
            Stage::Filter
        } else {
            Stage::PreEviction
        };
        let mut objections = Objections(Vec::new());
        start::<F>(&args)?
            .screen(&Cluster(()), stage, &Pods(pods), &mut objections)
            .map_err(|error| error.to_string())?;
        Ok(objections.0)
    }
}
