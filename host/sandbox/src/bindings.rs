//! The types and traits that wasmtime generates from `wit/plugin.wit`.

wasmtime::component::bindgen!({ path: "../../wit", world: "strategy-plugin", imports: { default: trappable } });

pub mod filter {
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package reseat:host; world filter { export reseat:plugin/plugin@1.1.0; export reseat:plugin/filter@1.1.0; }",
        world: "reseat:host/filter",
    });
}

pub mod any {
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package reseat:host; world any { export reseat:plugin/plugin@1.1.0; }",
        world: "reseat:host/any",
    });
}
