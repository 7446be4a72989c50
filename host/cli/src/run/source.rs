//! Where a running reseat's policy comes from: a file, or a KubeDescheduler in the cluster.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use reseat_cluster::resource::Resources;
use reseat_engine::{document, gate::Identity, policy::Draft, problem::Problems};
use serde_json::Value;

use crate::load::{Loaded, Loader};

pub enum Source {
    File(PathBuf),
    Cluster(Resources),
}

/// The policy's text as it stands. Any difference is a new policy.
#[derive(Clone, PartialEq)]
pub enum Revision {
    /// The bytes, or why they could not be read.
    File(Result<Vec<u8>, String>),
    /// The active resource, without its status.
    Resource(Value),
    /// Nothing is to be done, for this reason.
    Standby(String),
}

impl Source {
    pub fn resources(&self) -> Option<&Resources> {
        match self {
            Self::File(_) => None,
            Self::Cluster(resources) => Some(resources),
        }
    }

    /// Cheap enough to ask before every eviction. A file is opened by its path each time, which
    /// follows a ConfigMap volume's swap of links.
    pub fn revision(&self, own: &Identity) -> Revision {
        let resources = match self {
            Self::Cluster(resources) => resources,
            Self::File(path) => {
                let mut bytes = Vec::new();
                let read = std::fs::File::open(path)
                    .and_then(|file| file.take(document::MAX_BYTES + 1).read_to_end(&mut bytes));
                return Revision::File(read.map(|_| bytes).map_err(|error| error.to_string()));
            }
        };
        let namespace = &resources.namespace;
        if let Some(deployment) = resources.operator_deployment(own) {
            return Revision::Standby(format!(
                "standing down while the operator's Deployment {namespace}/{deployment} has replicas"
            ));
        }
        match resources.list().into_iter().next() {
            Some(mut active) => {
                active["status"].take();
                Revision::Resource(active)
            }
            None => Revision::Standby(format!("there is no KubeDescheduler in namespace {namespace}")),
        }
    }

    /// `None` for a standby.
    pub async fn load(&self, revision: &Revision, loader: &Loader) -> Option<Result<Loaded, Problems>> {
        let (name, folder) = match (self, revision) {
            (Self::File(path), _) => (path.display().to_string(), path.parent().unwrap_or(Path::new(""))),
            (_, Revision::Resource(resource)) => {
                (resource["metadata"]["name"].as_str().unwrap_or_default().to_owned(), Path::new(""))
            }
            _ => return None,
        };
        let draft = match revision {
            Revision::File(Ok(bytes)) => Draft::read(&name, &bytes[..]),
            Revision::File(Err(cause)) => Err(Problems::one(&name, "", cause, "check the path")),
            Revision::Resource(resource) => Draft::among(&name, vec![resource.clone()]),
            Revision::Standby(_) => return None,
        };
        Some(async { loader.draft(draft?, folder, &[]).await }.await)
    }
}
