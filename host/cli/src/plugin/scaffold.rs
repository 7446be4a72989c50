//! Writes a new plugin project. It carries its own copy of the SDK, which is not published.

use std::{fs, path::Path};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use reseat_engine::base::problem::Problems;

static SDK_SOURCES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../strategies/sdk/src");
const SDK_FILES: [(&str, &str); 2] = [
    (
        "sdk/Cargo.toml",
        include_str!("../../../../strategies/sdk/Cargo.toml"),
    ),
    (
        "sdk/wit/plugin.wit",
        include_str!("../../../../wit/plugin.wit"),
    ),
];

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name))
    };
}

pub fn create(folder: &Path, is_filter: bool) -> Result<()> {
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
    let (source, case) = if is_filter {
        (template!("filter.rs"), template!("filter.yaml"))
    } else {
        (template!("strategy.rs"), template!("strategy.yaml"))
    };
    let own = [
        ("Cargo.toml", template!("manifest.toml")),
        ("README.md", template!("readme.md")),
        (".gitignore", "/target\n*.wasm\n"),
        ("src/lib.rs", source),
        ("tests/first.case.yaml", case),
    ];
    let own = own.map(|(path, text)| {
        (
            path.into(),
            text.replace("PLUGIN_NAME", &name)
                .replace("PACKAGE_NAME", &package.replace('_', "-"))
                .into_bytes(),
        )
    });
    let sources = SDK_SOURCES.files().map(|file| {
        (
            Path::new("sdk/src").join(file.path()),
            file.contents().to_vec(),
        )
    });
    for (path, contents) in own
        .into_iter()
        .chain(SDK_FILES.map(|(path, text)| (path.into(), text.into())))
        .chain(sources)
    {
        let path = folder.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, contents)?;
    }
    Ok(())
}
