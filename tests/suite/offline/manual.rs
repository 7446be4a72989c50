//! The manual's links lead somewhere, and what it shows of the bundled clusters is what they give.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use crate::support::*;

/// About two screens.
const MOST_LINES_OF_A_GUIDE: usize = 85;

/// Each with its text.
fn pages() -> Result<Vec<(PathBuf, String)>> {
    let mut pages = Vec::new();
    for folder in ["", "docs", "docs/guides", "docs/reference"] {
        for entry in fs::read_dir(repo(folder))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "md") {
                pages.push((path.canonicalize()?, fs::read_to_string(path)?));
            }
        }
    }
    Ok(pages)
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page
        .lines()
        .filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let anchor = |(_, title): (_, &str)| {
        let kept = title
            .chars()
            .filter(|c| c.is_alphanumeric() || " -".contains(*c));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() -> Result<()> {
    let readme = repo("README.md").canonicalize()?;
    let (mut broken, mut listed) = (Vec::new(), vec![readme.clone()]);
    for (path, page) in pages()? {
        let links = page
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                Ok(path.clone())
            } else {
                path.with_file_name(file).canonicalize()
            };
            match target {
                Ok(target)
                    if anchor.is_empty()
                        || anchors(&fs::read_to_string(&target)?).contains(&anchor.into()) =>
                {
                    listed.extend((path == readme).then_some(target));
                }
                _ => broken.push(format!("{}: {link}", path.display())),
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    for (path, page) in pages()? {
        assert!(
            listed.contains(&path),
            "the README lacks {}",
            path.display()
        );
        let is_a_guide = path
            .parent()
            .is_some_and(|folder| folder.ends_with("guides"));
        assert!(
            !is_a_guide || page.lines().count() <= MOST_LINES_OF_A_GUIDE,
            "{} is too long",
            path.display()
        );
    }
    Ok(())
}

#[test]
fn commands_on_the_bundled_clusters_work_and_print_what_is_shown() -> Result<()> {
    let scratch = Scratch::new()?;
    symlink(repo("examples"), scratch.path("examples"))?;
    let run = |command: &str| shell(&scratch, &scratch.path(""), command);
    let (mut shown, mut commands) = (0, 0);
    for (_, page) in pages()? {
        for block in blocks(&page, "console") {
            let mut lines = block.lines();
            let command = lines.next().unwrap_or_default().trim_start_matches("$ ");
            let printed = run(command)?.out;
            for line in lines.filter(|line| *line != "...") {
                assert!(
                    printed.contains(line),
                    "{line:?} is not in what {command} prints:\n{printed}"
                );
                shown += 1;
            }
        }
        let lines = blocks(&page, "sh").into_iter().flat_map(str::lines);
        for command in lines
            .filter(|line| line.starts_with("reseat ") && line.contains("--snapshot examples/"))
        {
            run(command)?.ends(0, &[]);
            commands += 1;
        }
    }
    assert!(
        shown > 10 && commands > 5,
        "{shown} lines, {commands} commands"
    );
    Ok(())
}
