//! What makes a folder a plugin's project.

use std::{fs, path::Path, time::SystemTime};

use reseat_engine::base::problem::Problems;

use crate::args::Language;

pub fn language(folder: &Path) -> Result<Language, Problems> {
    if folder.join("Cargo.toml").is_file() {
        Ok(Language::Rust)
    } else if folder.join("app.py").is_file() {
        Ok(Language::Python)
    } else {
        Err(Problems::one(
            &folder.display().to_string(),
            "",
            "has no Cargo.toml or app.py",
            "go into the project, or make one with `reseat plugin new NAME`",
        ))
    }
}

fn last_change(path: &Path) -> Option<SystemTime> {
    let metadata = fs::symlink_metadata(path).ok()?;
    if !metadata.is_dir() {
        let is_source = path.extension().is_some_and(|kind| {
            ["rs", "py", "toml", "wit"]
                .iter()
                .any(|source| kind == *source)
        });
        return metadata.modified().ok().filter(|_| is_source);
    }
    let entries = fs::read_dir(path).ok()?.flatten();
    let entries = entries.filter(|entry| {
        entry.file_name() != "target" && !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    entries.filter_map(|entry| last_change(&entry.path())).max()
}

/// Whether a component lies in a project whose source has changed since it was built.
pub fn is_stale(component: &Path) -> bool {
    let folder = Path::new(".").join(component.parent().unwrap_or(Path::new("")));
    let built = fs::metadata(component).and_then(|file| file.modified());
    language(&folder).is_ok() && built.is_ok_and(|built| last_change(&folder) > Some(built))
}
