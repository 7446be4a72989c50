//! Finds the policy in a file, and brings every form of it to v1alpha2.

use std::io::Read;

use serde_json::Value;

use super::{
    operator::{self, Facts, Resource},
    settings::Settings,
    v1alpha1, v1alpha2,
};
use crate::{document, problem::Problems, schema};

/// A policy that has been read but not checked against its plugins.
#[derive(Clone, Debug)]
pub struct Draft {
    /// In v1alpha2 form.
    pub(super) document: Value,
    pub resource: Option<Resource>,
    /// Paths of `document`, with where the user wrote them.
    pub(super) origins: Vec<(String, String)>,
    pub(super) problems: Problems,
}

const FORMS: &str = "give a DeschedulerPolicy, a KubeDescheduler, or a ConfigMap that holds one";

impl Draft {
    pub fn read(file: &str, input: impl Read) -> Result<Self, Problems> {
        Self::among(file, document::read(file, input)?)
    }

    /// The one policy among `documents`, looking into Lists and ConfigMaps.
    pub fn among(file: &str, documents: Vec<Value>) -> Result<Self, Problems> {
        let kinds: Vec<_> =
            documents.iter().map(|document| document["kind"].as_str().unwrap_or("no `kind`").to_owned()).collect();
        let mut found = Vec::new();
        for document in documents {
            collect(file, document, true, &mut found)?;
        }
        if found.len() > 1 {
            return Err(Problems::one(file, "", format!("holds {} policies", found.len()), "keep one"));
        }
        let (file, document) = found.pop().ok_or_else(|| match &kinds[..] {
            [] => Problems::one(file, "", "the file is empty", FORMS),
            kinds => Problems::one(file, "kind", format!("found {}, but no policy", kinds.join(", ")), FORMS),
        })?;
        let mut problems = Problems::new(file);
        let (document, resource, origins) = match (document["kind"].as_str(), document["apiVersion"].as_str()) {
            (Some(operator::KIND), Some(operator::API_VERSION)) => {
                let resource = Resource::read(document, &mut problems)?;
                (resource.expand(&Facts::default()), Some(resource), operator::origins())
            }
            (Some("DeschedulerPolicy"), Some(v1alpha2::API_VERSION)) => (document, None, Vec::new()),
            (Some("DeschedulerPolicy"), Some(v1alpha1::API_VERSION)) => {
                let (converted, origins) = v1alpha1::convert(document, &mut problems);
                (converted, None, origins)
            }
            (kind, version) => {
                let wanted = if kind == Some(operator::KIND) { operator::API_VERSION } else { v1alpha2::API_VERSION };
                problems.error("apiVersion", format!("found {}", version.unwrap_or("none")), format!("write {wanted}"));
                return Err(problems);
            }
        };
        Ok(Self { document, resource, origins, problems })
    }

    /// The `reseat:` section as far as it is sound, to load plugins by. Compiling reports its faults.
    pub fn settings(&self) -> Settings {
        let (mut section, mut ignored) = (self.document["reseat"].clone(), Problems::default());
        if !section.is_null() {
            schema::check_strictly(
                &mut section,
                &super::strays::POLICY_SCHEMA["properties"]["reseat"],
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

fn collect(
    file: &str,
    mut document: Value,
    open_config_maps: bool,
    found: &mut Vec<(String, Value)>,
) -> Result<(), Problems> {
    match document["kind"].as_str().unwrap_or_default() {
        "DeschedulerPolicy" | operator::KIND => found.push((file.to_owned(), document)),
        kind if kind.ends_with("List") => {
            let Value::Array(items) = document["items"].take() else { return Ok(()) };
            items.into_iter().try_for_each(|item| collect(file, item, open_config_maps, found))?;
        }
        "ConfigMap" if open_config_maps => {
            let texts = document["data"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(key, text)| Some((key, text.as_str()?)));
            for (key, text) in
                texts.filter(|(_, text)| text.contains("DeschedulerPolicy") || text.contains(operator::KIND))
            {
                let file = format!("{file} (data.{key})");
                document::read(&file, text.as_bytes())?
                    .into_iter()
                    .try_for_each(|inner| collect(&file, inner, false, found))?;
            }
        }
        _ => {}
    }
    Ok(())
}
