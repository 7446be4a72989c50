//! Writes a new plugin project. It carries its own copy of the SDK, which is not published.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use reseat_engine::base::problem::Problems;

use super::project;
use crate::args::Language;

static RUST_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/sdk/src");
const RUST_SDK_MANIFEST: &str = include_str!("../../../../strategies/sdk/Cargo.toml");
const PYTHON_SDK: &str = include_str!("../../../../strategies/python/reseat_sdk.py");
const CONTRACT: &str = include_str!("../../../../wit/plugin.wit");

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name))
    };
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, contents)?)
}

fn sdk_path(folder: &Path, language: Language) -> PathBuf {
    folder.join(if language == Language::Rust {
        "sdk"
    } else {
        "reseat_sdk.py"
    })
}

fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    let sdk = sdk_path(folder, language);
    if language == Language::Python {
        write(&sdk, PYTHON_SDK)?;
        return write(&folder.join("wit/plugin.wit"), CONTRACT);
    }
    write(&sdk.join("Cargo.toml"), RUST_SDK_MANIFEST)?;
    write(&sdk.join("wit/plugin.wit"), CONTRACT)?;
    for file in RUST_SDK.files() {
        write(&sdk.join("src").join(file.path()), file.contents())?;
    }
    Ok(())
}

/// Overwrites the project's copy of the SDK, and says where that is.
pub fn update(folder: &Path) -> Result<PathBuf> {
    let language = project::language(folder)?;
    let sdk = sdk_path(folder, language);
    let is_a_copy = match language {
        Language::Rust => fs::read_to_string(sdk.join("Cargo.toml"))
            .is_ok_and(|manifest| manifest.contains("reseat-sdk")),
        Language::Python => sdk.is_file(),
    };
    if !is_a_copy {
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
    let mut files = vec![
        ("tests/first.case.yaml", case),
        ("README.md", template!("readme.md")),
    ];
    let source = match (language, is_filter) {
        (Language::Rust, false) => ("src/lib.rs", template!("strategy.rs")),
        (Language::Rust, true) => ("src/lib.rs", template!("filter.rs")),
        (Language::Python, false) => ("app.py", template!("strategy.py")),
        (Language::Python, true) => ("app.py", template!("filter.py")),
    };
    files.push(source);
    match language {
        Language::Rust => files.extend([
            ("Cargo.toml", template!("manifest.toml")),
            (".gitignore", "/target\n*.wasm\n"),
        ]),
        Language::Python => files.push((".gitignore", "__pycache__\n*.wasm\n")),
    }
    for (path, text) in files {
        let text = text
            .replace("PLUGIN_NAME", &name)
            .replace("PACKAGE_NAME", &package.replace('_', "-"))
            .replace("SOURCE_PATH", source.0)
            .replace(
                "SDK_PATH",
                &sdk_path(Path::new(""), language).display().to_string(),
            );
        write(&folder.join(path), text)?;
    }
    write_sdk(folder, language)
}
