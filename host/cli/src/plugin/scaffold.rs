//! Writes a new plugin project. It carries its own copy of the SDK, which is not published.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use reseat_engine::base::problem::Problems;

use super::{go, project};
use crate::plugin_flags::Language;

static RUST_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/sdk/src");
const RUST_SDK_MANIFEST: &str = include_str!("../../../../strategies/sdk/Cargo.toml");
static GO_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/go");
static PYTHON_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/python/reseat_sdk");
static TYPESCRIPT_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/typescript");

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name))
    };
}

/// What a language's projects are made of.
struct Layout {
    source: &'static str,
    /// The source of a strategy, and of a filter.
    templates: [&'static str; 2],
    others: &'static [(&'static str, &'static str)],
    sdk: &'static str,
    /// Within the SDK: a file that tells it from any other folder of that name, and what that says.
    sdk_mark: (&'static str, &'static str),
}

fn layout(language: Language) -> Layout {
    match language {
        Language::Rust => Layout {
            source: "src/lib.rs",
            templates: [template!("strategy.rs"), template!("filter.rs")],
            others: &[
                ("Cargo.toml", template!("manifest.toml")),
                (".gitignore", "/target\n*.wasm\n"),
            ],
            sdk: "sdk",
            sdk_mark: ("Cargo.toml", "reseat-sdk"),
        },
        Language::Go => Layout {
            source: "main.go",
            templates: [template!("strategy.go"), template!("filter.go")],
            others: &[
                ("go.mod", template!("go.mod.txt")),
                (".gitignore", "*.wasm\n"),
            ],
            sdk: "sdk",
            sdk_mark: ("go.mod", "reseat.dev/reseat"),
        },
        Language::Python => Layout {
            source: "app.py",
            templates: [template!("strategy.py"), template!("filter.py")],
            others: &[(".gitignore", "__pycache__\n*.wasm\n")],
            sdk: "reseat_sdk",
            sdk_mark: ("__init__.py", "reseat"),
        },
        Language::TypeScript => Layout {
            source: "src/index.ts",
            templates: [template!("strategy.ts"), template!("filter.ts")],
            others: &[
                ("package.json", template!("package.json")),
                ("tsconfig.json", template!("tsconfig.json")),
                (".gitignore", "/node_modules\n*.wasm\n"),
            ],
            sdk: "sdk",
            sdk_mark: ("contract.d.ts", "reseat:plugin"),
        },
    }
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, contents)?)
}

fn write_all(folder: &Path, files: &Dir<'_>) -> Result<()> {
    for file in files.files() {
        write(&folder.join(file.path()), file.contents())?;
    }
    files.dirs().try_for_each(|below| write_all(folder, below))
}

fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    let sdk = folder.join(layout(language).sdk);
    let beside_the_contract = if language == Language::Rust {
        &sdk
    } else {
        folder
    };
    write(
        &beside_the_contract.join("wit/plugin.wit"),
        reseat_sandbox::WIT,
    )?;
    match language {
        Language::Rust => {
            write(&sdk.join("Cargo.toml"), RUST_SDK_MANIFEST)?;
            write_all(&sdk.join("src"), &RUST_SDK)
        }
        Language::Go => {
            for (path, text) in go::bindings()? {
                write(&sdk.join(path), text)?;
            }
            write_all(&sdk, &GO_SDK)
        }
        Language::Python => write_all(&sdk, &PYTHON_SDK),
        Language::TypeScript => write_all(&sdk, &TYPESCRIPT_SDK),
    }
}

/// Overwrites the project's copy of the SDK, and says where that is.
pub fn update(folder: &Path) -> Result<PathBuf> {
    let language = project::language(folder)?;
    let Layout {
        sdk,
        sdk_mark: (file, mark),
        ..
    } = layout(language);
    let sdk = folder.join(sdk);
    // Python's SDK was one file.
    let single_file = folder.join("reseat_sdk.py");
    if language == Language::Python && single_file.is_file() {
        fs::remove_file(single_file)?;
    } else if !fs::read_to_string(sdk.join(file)).is_ok_and(|text| text.contains(mark)) {
        let fix = "only a project from `reseat plugin new` has one";
        return Err(Problems::one(
            &sdk.display().to_string(),
            "",
            "is not a copy of the SDK",
            fix,
        )
        .into());
    }
    write_sdk(folder, language)?;
    Ok(sdk)
}

pub fn create(folder: &Path, language: Language, is_filter: bool) -> Result<()> {
    let refuse =
        |cause: &str, fix: &str| Problems::one(&folder.display().to_string(), "", cause, fix);
    let package = folder
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    if !package.starts_with(|c: char| c.is_ascii_lowercase())
        || !package.chars().all(is_word)
        || package.len() > 63
    {
        return Err(refuse(
            "is not a project name",
            "use lower-case words with hyphens, such as night-owl",
        )
        .into());
    }
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(refuse("exists and is not empty", "choose another name").into());
    }
    let name: String = package
        .split(['-', '_'])
        .flat_map(|word| {
            word.chars()
                .take(1)
                .map(|c| c.to_ascii_uppercase())
                .chain(word.chars().skip(1))
        })
        .collect();
    let case = if is_filter {
        template!("filter.yaml")
    } else {
        template!("strategy.yaml")
    };
    let layout = layout(language);
    let files = [
        ("tests/first.case.yaml", case),
        ("README.md", template!("readme.md")),
        (layout.source, layout.templates[usize::from(is_filter)]),
    ];
    for (path, text) in files.iter().chain(layout.others) {
        let text = text
            .replace("PLUGIN_NAME", &name)
            .replace("PACKAGE_NAME", &package.replace('_', "-"))
            .replace("SOURCE_PATH", layout.source)
            .replace("SDK_PATH", layout.sdk);
        write(&folder.join(path), text)?;
    }
    write_sdk(folder, language)
}
