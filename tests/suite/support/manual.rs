//! Reading the manual's pages.

use super::{Result, repo};

/// The contents of each fenced block of this language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    Vec::from_iter(fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')))
}

/// The `sh` blocks of a guide, in order.
pub fn guide(name: &str) -> Result<Vec<String>> {
    let page = std::fs::read_to_string(repo(&format!("docs/guides/{name}.md")))?;
    let commands = Vec::from_iter(blocks(&page, "sh").into_iter().map(String::from));
    anyhow::ensure!(!commands.is_empty(), "{name} has no commands");
    Ok(commands)
}
