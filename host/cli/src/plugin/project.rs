//! What makes a folder a plugin's project.

use std::{ffi::OsStr, fs, path::Path, time::SystemTime};

use reseat_engine::base::problem::Problems;

use crate::plugin_flags::Language;

/// The file that tells each language's projects.
const MARKS: [(&str, Language); 4] = [
    ("Cargo.toml", Language::Rust),
    ("go.mod", Language::Go),
    ("app.py", Language::Python),
    ("package.json", Language::TypeScript),
];

pub fn language(folder: &Path) -> Result<Language, Problems> {
    let found = MARKS.iter().find(|(mark, _)| folder.join(mark).is_file());
    found.map(|(_, language)| *language).ok_or_else(|| {
        Problems::one(
            &folder.display().to_string(),
            "",
            "has no Cargo.toml, go.mod, app.py or package.json",
            "go into the project, or make one with `reseat plugin new NAME`",
        )
    })
}

/// Whether a tool has made what has this name, so that it holds no source or test case.
pub fn is_made_by_a_tool(name: &OsStr) -> bool {
    name == "target" || name == "node_modules" || name.as_encoded_bytes().starts_with(b".")
}

fn last_change(path: &Path) -> Option<SystemTime> {
    let metadata = fs::symlink_metadata(path).ok()?;
    if !metadata.is_dir() {
        let is_source = path.extension().is_some_and(|kind| {
            ["rs", "go", "mod", "py", "ts", "toml", "wit"]
                .iter()
                .any(|source| kind == *source)
        });
        return metadata.modified().ok().filter(|_| is_source);
    }
    let entries = fs::read_dir(path).ok()?.flatten();
    let entries = entries.filter(|entry| !is_made_by_a_tool(&entry.file_name()));
    entries.filter_map(|entry| last_change(&entry.path())).max()
}

/// Whether a component lies in a project whose source has changed since it was built.
pub fn is_stale(component: &Path) -> bool {
    let folder = Path::new(".").join(component.parent().unwrap_or(Path::new("")));
    let built = fs::metadata(component).and_then(|file| file.modified());
    language(&folder).is_ok() && built.is_ok_and(|built| last_change(&folder) > Some(built))
}
