//! How components are made and compiled. The build script shares this file.

/// What plugins are compiled for.
pub const TARGET: &str = "wasm32-unknown-unknown";
/// The advice for a build that fails.
pub const TOOLCHAIN_FIX: &str = "if the wasm target is missing, run `rustup target add wasm32-unknown-unknown`, \
    or install rust and rust-std-wasm32-unknown-unknown from conda-forge";

/// The settings that all compiled code shares.
pub fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config
        .epoch_interruption(true)
        .generate_address_map(false)
        .wasm_backtrace_max_frames(std::num::NonZeroUsize::new(32));
    // The same input must give the same plan on every machine.
    config
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    config
}

/// Wraps a core module that was built with wit-bindgen.
pub fn from_module(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    wit_component::ComponentEncoder::default()
        .module(module)?
        .validate(true)
        .encode()
}
