//! Finds the policy in a file, and brings every form of it to v1alpha2.

use std::io::Read;

use serde_json::Value;

use super::{
    operator::{self, Facts, Resource},
    settings::Settings,
    strays::POLICY_SCHEMA,
    v1alpha1, v1alpha2, values,
};
use crate::base::{document, problem::Problems, schema};

/// A policy that has been read but not checked against its plugins.
#[derive(Clone, Debug)]
pub struct Draft {
    /// In v1alpha2 form.
    pub(super) document: Value,
    /// In the form that it was found in.
    pub(super) as_written: Value,
    /// Set if the file holds a KubeDescheduler.
    pub resource: Option<Resource>,
    /// Paths of `document`, with where the user wrote them.
    pub(super) origins: Vec<(String, String)>,
    pub(super) problems: Problems,
}

const FORMS: &str = "give a DeschedulerPolicy, a KubeDescheduler, or a ConfigMap that holds one";

impl Draft {
    /// Reads YAML or JSON. `file` is the name to report faults under.
    pub fn read(file: &str, input: impl Read) -> Result<Self, Problems> {
        Self::among(file, document::read(file, input)?)
    }

    /// The one policy among `documents`, looking into Lists and ConfigMaps.
    pub fn among(file: &str, documents: Vec<Value>) -> Result<Self, Problems> {
        let kinds: Vec<_> = documents
            .iter()
            .map(|document| document["kind"].as_str().unwrap_or("no `kind`").to_owned())
            .collect();
        let mut search = Search::default();
        for document in documents {
            search.look_into(file, document, true)?;
        }
        let Search { mut found, strays } = search;
        if found.len() > 1 {
            return Err(Problems::one(
                file,
                "",
                format!("holds {} policies", found.len()),
                "keep one",
            ));
        }
        let (file, document) = found.pop().ok_or_else(|| match &kinds[..] {
            [] => Problems::one(file, "", "the file is empty", FORMS),
            kinds => Problems::one(
                file,
                "kind",
                format!("found {}, but no policy", kinds.join(", ")),
                FORMS,
            ),
        })?;
        let as_written = document.clone();
        let mut problems = Problems::new(file);
        problems.errors = strays.errors;
        let (document, resource, origins) =
            match (document["kind"].as_str(), document["apiVersion"].as_str()) {
                (Some(operator::KIND), Some(operator::API_VERSION)) => {
                    let resource = Resource::read(document, &mut problems)?;
                    (
                        resource.expand(&Facts::default()),
                        Some(resource),
                        operator::origins(),
                    )
                }
                (Some("DeschedulerPolicy"), Some(v1alpha2::API_VERSION)) => {
                    (document, None, Vec::new())
                }
                (Some("DeschedulerPolicy"), Some(v1alpha1::API_VERSION)) => {
                    let (converted, origins) = v1alpha1::convert(document, &mut problems);
                    (converted, None, origins)
                }
                (kind, version) => {
                    let wanted = if kind == Some(operator::KIND) {
                        operator::API_VERSION
                    } else {
                        v1alpha2::API_VERSION
                    };
                    problems.error(
                        "apiVersion",
                        format!("found {}", version.unwrap_or("none")),
                        format!("write {wanted}"),
                    );
                    return Err(problems);
                }
            };
        Ok(Self {
            document,
            as_written,
            resource,
            origins,
            problems,
        })
    }

    /// The `reseat:` section as far as it is sound, to load plugins by. Compiling reports its faults.
    pub fn settings(&self) -> Settings {
        let mut section = self.document["reseat"].clone();
        let mut ignored = Problems::default();
        if !section.is_null() {
            schema::check_strictly(
                &mut section,
                &POLICY_SCHEMA["properties"]["reseat"],
                "",
                &mut ignored,
            );
        }
        serde_json::from_value(section).unwrap_or_default()
    }

    /// For faults found while loading the plugins.
    pub fn problems(&mut self) -> &mut Problems {
        &mut self.problems
    }
}

#[derive(Default)]
struct Search {
    /// Each policy, with the name to report it under.
    found: Vec<(String, Value)>,
    /// Settings that stand beside the policy, where nothing would read them.
    strays: Problems,
}

impl Search {
    fn look_into(
        &mut self,
        file: &str,
        mut document: Value,
        open_config_maps: bool,
    ) -> Result<(), Problems> {
        let kind = document["kind"].as_str().unwrap_or_default().to_owned();
        if kind == "DeschedulerPolicy" || kind == operator::KIND {
            self.found.push((file.to_owned(), document));
            return Ok(());
        }
        if let Some(policy) = values::policy(file, &document) {
            self.found
                .push((format!("{file} ({})", values::KEY), policy?));
            return Ok(());
        }
        self.note_strays(file, &kind, &document);
        if kind.ends_with("List")
            && let Value::Array(items) = document["items"].take()
        {
            for item in items {
                self.look_into(file, item, open_config_maps)?;
            }
        } else if kind == "ConfigMap" && open_config_maps {
            for (key, text) in document["data"].as_object().into_iter().flatten() {
                let text = text.as_str().unwrap_or_default();
                if text.contains("DeschedulerPolicy") || text.contains(operator::KIND) {
                    let file = format!("{file} (data.{key})");
                    for inner in document::read(&file, text.as_bytes())? {
                        self.look_into(&file, inner, false)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Other Kubernetes objects may share the file. Anything else was meant as part of the policy.
    fn note_strays(&mut self, file: &str, kind: &str, document: &Value) {
        let is_setting = |key: &str| {
            !["apiVersion", "kind"].contains(&key) && POLICY_SCHEMA["properties"].get(key).is_some()
        };
        let (path, fix) = match document {
            Value::Object(keys) if kind.is_empty() => {
                (keys.keys().next(), "remove the `---` that parts them")
            }
            Value::Object(keys) => (
                keys.keys().find(|key| is_setting(key)),
                "move it into the policy",
            ),
            Value::Array(items) if !items.is_empty() => {
                (Some(&String::new()), "remove the `---` that parts them")
            }
            _ => return,
        };
        if let Some(path) = path {
            let cause = "is in another YAML document than the policy, where it has no effect";
            self.strays
                .errors
                .extend(Problems::one(file, path, cause, fix).errors);
        }
    }
}
