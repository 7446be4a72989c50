//! What `explain` and `history` are asked about, in the ways that kubectl's users write it.

use reseat_engine::{
    eviction::{Question, Story},
    object::is_kind,
    record::EvictionLog,
};

/// The ways to read a target, the likeliest first. `namespace` is for one that has none.
pub fn spellings(target: &str, namespace: &str, is_namespace_given: bool) -> [String; 2] {
    let within = format!("{namespace}/{target}");
    if is_namespace_given {
        [within, target.into()]
    } else {
        [target.into(), within]
    }
}

/// `None` for a spelling that can mean nothing.
pub fn question(spelling: &str) -> Option<Question<'_>> {
    let (namespace, kind, name) = match spelling.split('/').collect::<Vec<_>>()[..] {
        [name] => ("", "Node", name),
        [kind, name] if !kind.is_empty() && is_kind(kind, "Node") => ("", "Node", name),
        [namespace, name] => (namespace, "", name),
        [namespace, kind, name] => (namespace, kind, name),
        _ => return None,
    };
    (!name.is_empty()).then_some(Question {
        namespace,
        kind,
        name,
        since: None,
    })
}

/// The episodes of the first spelling that has any.
pub fn stories<'a>(spellings: &[String], log: &'a EvictionLog) -> Vec<Story<'a>> {
    let mut answers = spellings
        .iter()
        .filter_map(|spelling| Some(question(spelling)?.stories(log)));
    answers
        .find(|stories| !stories.is_empty())
        .unwrap_or_default()
}
