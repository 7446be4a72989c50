//! The files that commands are given.

use std::{fs::File, io::Read, path::Path};

use reseat_engine::{base::problem::Problems, policy::Draft};
use reseat_plugins::{LoadedPolicy, Loader};

/// A file, or stdin for `-`, with the name to report it under.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read + Send>), Problems> {
    let name = name(path);
    if path == "-" {
        return Ok((name, Box::new(std::io::stdin())));
    }
    let file =
        File::open(path).map_err(|error| Problems::one(&name, "", error, "check the path"))?;
    Ok((name, Box::new(file)))
}

/// What messages and reports call it.
pub fn name(path: &Path) -> String {
    match path == "-" {
        true => "stdin".into(),
        false => path.display().to_string(),
    }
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
