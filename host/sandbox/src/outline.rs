//! What a component imports, exports and starts with, read without compiling it.

use anyhow::{Result, anyhow};
use wasmparser::{
    Parser, Payload, ValidPayload, Validator, WasmFeatures, component_types::ComponentEntityType,
};

/// One interface that a component imports.
pub struct Import {
    pub name: String,
    pub functions: Vec<String>,
}

#[derive(Default)]
pub struct Outline {
    pub imports: Vec<Import>,
    pub exports: Vec<String>,
    /// In bytes, of its largest memory.
    pub initial_memory: u64,
    /// In bytes, of all of its functions.
    pub code: u64,
}

pub fn damaged(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("found a damaged component, expected a valid one: {error:#}")
}

impl Outline {
    /// It validates all but the functions' bodies.
    pub fn of(wasm: &[u8]) -> Result<Self> {
        let mut outline = Self::default();
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload.map_err(damaged)?;
            let valid = validator.payload(&payload).map_err(damaged)?;
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::CodeSectionStart { size, .. } => outline.code += u64::from(size),
                Payload::MemorySection(memories) => {
                    for memory in memories.into_iter().flatten() {
                        let bytes = memory.initial.saturating_mul(64 << 10);
                        outline.initial_memory = outline.initial_memory.max(bytes);
                    }
                }
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    let imports = imports.into_iter().flatten().map(|import| Import {
                        name: import.name.name.into(),
                        functions: Vec::new(),
                    });
                    outline.imports.extend(imports);
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    let exports = exports.into_iter().flatten();
                    (outline.exports).extend(exports.map(|export| export.name.name.into()));
                }
                _ => {}
            }
            let (ValidPayload::End(types), 0) = (valid, depth) else {
                continue;
            };
            for import in &mut outline.imports {
                let found = types.as_ref().component_item_for_import(&import.name);
                if let Some(ComponentEntityType::Instance(id)) = found.map(|item| item.ty) {
                    let items = types[id].exports.iter();
                    let functions =
                        items.filter(|(_, item)| matches!(item.ty, ComponentEntityType::Func(_)));
                    import.functions = functions.map(|(name, _)| name.clone()).collect();
                }
            }
        }
        Ok(outline)
    }
}
