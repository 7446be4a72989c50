//! Imports run one way: between the crates, between the engine's layers, and between files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, Visibility, visit::Visit};

use crate::support::*;

/// Each may use only those before it.
const CRATES: [&str; 7] = [
    "engine",
    "sandbox",
    "cluster",
    "plugins",
    "controller",
    "generator",
    "cli",
];
const ENGINE_LAYERS: [&str; 14] = [
    "base",
    "object",
    "workload",
    "record",
    "snapshot",
    "policy",
    "placement",
    "decision",
    "eviction",
    "gate",
    "plan",
    "consequences",
    "explain",
    "simulate",
];

/// From the crate's root, which is the empty path.
type ModulePath = Vec<String>;

/// What one file names, apart from its tests.
#[derive(Default)]
struct File {
    /// What each imported name stands for, as it is written.
    imports: BTreeMap<String, Vec<String>>,
    /// Every path that it uses itself. Passing a name on with `pub use` is no use of it.
    paths: Vec<Vec<String>>,
}

fn is_test(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute
            .meta
            .require_list()
            .is_ok_and(|list| list.tokens.to_string() == "test")
    })
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<Vec<String>> {
    let under = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &under(&path.ident)),
        UseTree::Name(name) if name.ident != "self" => vec![under(&name.ident)],
        UseTree::Rename(name) => vec![under(&name.ident)],
        UseTree::Name(_) | UseTree::Glob(_) => vec![prefix.to_vec()],
        UseTree::Group(group) => group
            .items
            .iter()
            .flat_map(|tree| flatten(tree, prefix))
            .collect(),
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_test(&module.attrs) {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for path in flatten(&item.tree, &[]) {
            self.imports
                .extend(path.last().map(|name| (name.clone(), path.clone())));
            if matches!(item.vis, Visibility::Inherited) {
                self.paths.push(path);
            }
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name is a local one, or was imported.
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string())
                    .collect(),
            );
        }
        syn::visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ModulePath, File>);

impl Crate {
    fn read(source: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut unread = vec![ModulePath::new()];
        while let Some(module) = unread.pop() {
            let stem = source.join(module.join("/"));
            let places = [
                stem.join("mod.rs"),
                stem.join("lib.rs"),
                stem.join("main.rs"),
                stem.with_extension("rs"),
            ];
            let syntax = syn::parse_file(
                &places
                    .iter()
                    .find_map(|place| fs::read_to_string(place).ok())
                    .unwrap_or_default(),
            )?;
            for item in &syntax.items {
                if let Item::Mod(child) = item
                    && child.content.is_none()
                    && !is_test(&child.attrs)
                {
                    unread.push([&module[..], &[child.ident.to_string()]].concat());
                }
            }
            let mut file = File::default();
            file.visit_file(&syntax);
            files.insert(module, file);
        }
        Ok(Self(files))
    }

    /// The file that defines what `path` names in the file `module`. For another crate's, that is `module` itself.
    fn resolve(&self, module: &[String], path: &[String]) -> ModulePath {
        let Some((first, rest)) = path.split_first() else {
            return module.to_vec();
        };
        let child = [module, std::slice::from_ref(first)].concat();
        match (first.as_str(), self.0[module].imports.get(first)) {
            ("crate", _) => self.resolve(&[], rest),
            ("self", _) => self.resolve(module, rest),
            ("super", _) => self.resolve(&module[..module.len().saturating_sub(1)], rest),
            _ if self.0.contains_key(&child)
                && (!rest.is_empty() || !self.0[module].imports.contains_key(first)) =>
            {
                self.resolve(&child, rest)
            }
            (_, Some(import)) if import[0] != *first => {
                self.resolve(module, &[import, rest].concat())
            }
            (_, Some(_)) if self.0.contains_key(&child) => child,
            _ => module.to_vec(),
        }
    }

    /// Each file, and the other files that it uses.
    fn uses(&self) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
        let used_by = |module: &ModulePath, file: &File| {
            file.paths
                .iter()
                .map(|path| self.resolve(module, path))
                .filter(|used| used != module)
                .collect()
        };
        self.0
            .iter()
            .map(|(module, file)| (module.clone(), used_by(module, file)))
            .collect()
    }

    /// The files that are part of a circle.
    fn circle(&self) -> Vec<String> {
        let mut uses = self.uses();
        loop {
            let left = uses.clone();
            let is_used = |module: &ModulePath| left.values().any(|used| used.contains(module));
            uses.retain(|module, used| {
                is_used(module) && used.iter().any(|used| left.contains_key(used))
            });
            if uses.len() == left.len() {
                return uses.keys().map(|module| module.join("::")).collect();
            }
        }
    }

    /// Each use of a later layer. A module that is in no layer may neither use nor be used.
    fn against(&self, layers: &[&str]) -> Vec<String> {
        let rank = |module: &ModulePath| {
            layers
                .iter()
                .position(|layer| module.first().is_some_and(|top| top == layer))
        };
        let mut faults = Vec::new();
        for (module, used) in self.uses() {
            for used in used
                .iter()
                .filter(|used| rank(used).is_none() || rank(used) > rank(&module))
            {
                faults.push(format!("{} uses {}", module.join("::"), used.join("::")));
            }
        }
        faults
    }
}

#[test]
fn no_import_goes_against_the_layers_and_no_file_is_part_of_a_circle() -> Result<()> {
    assert_eq!(fs::read_dir(repo("host"))?.count(), CRATES.len());
    for (at, name) in CRATES.iter().enumerate() {
        let folder = repo("host").join(name);
        let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
        for later in &CRATES[at + 1..] {
            assert!(
                !manifest.contains(&format!("reseat-{later}")),
                "{name} depends on {later}"
            );
        }
        assert_eq!(
            Crate::read(&folder.join("src"))?.circle(),
            [""; 0],
            "in {name}"
        );
    }
    assert_eq!(
        Crate::read(&repo("host/engine/src"))?.against(&ENGINE_LAYERS),
        [""; 0]
    );
    Ok(())
}

#[test]
fn the_check_sees_through_a_re_export_and_an_inline_path() -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.write(
        "lib.rs",
        "mod low; mod high; mod apart; pub use high::Tall;",
    )?;
    scratch.write("low.rs", "use crate::Tall; pub struct Short(Box<Tall>);")?;
    scratch.write("high.rs", "pub struct Tall(super::low::Short);")?;
    scratch.write("apart.rs", "use crate::{high, low::Short};")?;
    let sample = Crate::read(&scratch.path(""))?;
    assert_eq!(sample.circle(), ["high", "low"]);
    assert_eq!(sample.against(&["low", "high", "apart"]), ["low uses high"]);
    Ok(())
}
