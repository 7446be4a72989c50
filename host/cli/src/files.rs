//! The files that commands are given.

use std::{fs::File, io::Read, path::Path};

use reseat_engine::{base::problem::Problems, policy::Draft};
use reseat_plugins::{LoadedPolicy, Loader};

/// A file, or stdin for `-`, with the name to report it under.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read + Send>), Problems> {
    if path == "-" {
        return Ok(("stdin".into(), Box::new(std::io::stdin())));
    }
    let name = path.display().to_string();
    let file =
        File::open(path).map_err(|error| Problems::one(&name, "", error, "check the path"))?;
    Ok((name, Box::new(file)))
}

/// The policy in a file, with the plugins that it names.
pub async fn load_policy(loader: &Loader, path: &Path) -> Result<LoadedPolicy, Problems> {
    let (name, input) = open(path)?;
    loader
        .load(
            Draft::read(&name, input)?,
            path.parent().unwrap_or(Path::new("")),
            &[],
        )
        .await
}
