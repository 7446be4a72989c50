//! Follows the policy as it changes: a file, or a KubeDescheduler in the cluster.

use std::{
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use reseat_cluster::{Api, resource::Resources};
use reseat_engine::{
    base::{document, problem::Problems},
    gate::Identity,
    policy::Draft,
};
use reseat_plugins::{LoadedPolicy, Loader};
use serde_json::Value;
use tokio::time::Instant;

use crate::interruption::Interruption;

/// A refused policy is loaded again after this long, since a registry may have come back.
const RETRY_REFUSED: Duration = Duration::from_secs(10);

enum PolicySource {
    File(PathBuf),
    Cluster(Resources, Identity),
    /// A command's, which never changes.
    Fixed,
}

/// The policy's text as it stands. Any difference is a new policy.
#[derive(PartialEq)]
enum Revision {
    File(Vec<u8>),
    /// Why the file could not be read.
    Unreadable(String),
    /// The active resource, without its status.
    Resource(Value),
    /// Nothing is to be done, for this reason.
    Standby(String),
}

/// What the last revision came to.
#[derive(Clone)]
pub(crate) enum PolicyState {
    /// The resources have not been listed yet.
    Unknown,
    Standby(String),
    Loaded(Box<LoadedPolicy>),
    Refused(Problems),
}

/// One revision of the policy, which can tell whether it is still the current one.
#[derive(Clone)]
pub(crate) struct PolicyVersion {
    source: Arc<PolicySource>,
    revision: Arc<Revision>,
    /// The plugins' files, as they were before they were read.
    files: Arc<[FileStamp]>,
}

/// Tells whether a file has been replaced or written to, without reading it.
#[derive(PartialEq)]
struct FileStamp {
    path: PathBuf,
    /// Its inode, its size and the time of its last change. `None` if it is not there.
    state: Option<(u64, u64, i64, i64)>,
}

impl FileStamp {
    fn of(path: PathBuf) -> Self {
        let state = std::fs::metadata(&path)
            .ok()
            .map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        Self { path, state }
    }

    fn is_current(&self) -> bool {
        Self::of(self.path.clone()) == *self
    }
}

/// Has the policy that was last loaded, and loads the next.
pub struct PolicyFollower {
    loader: Loader,
    pub(crate) version: PolicyVersion,
    pub(crate) state: PolicyState,
    loaded_at: Instant,
}

impl PolicySource {
    /// Cheap enough to ask before every eviction. A file is opened by its path each time, which
    /// follows a ConfigMap volume's swap of links.
    fn revision(&self) -> Revision {
        match self {
            Self::File(path) => {
                let mut bytes = Vec::new();
                let file = std::fs::File::open(path);
                match file
                    .and_then(|file| file.take(document::MAX_BYTES + 1).read_to_end(&mut bytes))
                {
                    Ok(_) => Revision::File(bytes),
                    Err(error) => Revision::Unreadable(error.to_string()),
                }
            }
            Self::Fixed => Revision::File(Vec::new()),
            Self::Cluster(resources, own) => {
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
                    None => Revision::Standby(format!(
                        "there is no KubeDescheduler in namespace {namespace}"
                    )),
                }
            }
        }
    }

    async fn load(&self, revision: &Revision, loader: &Loader) -> (PolicyState, Vec<FileStamp>) {
        let path = match self {
            Self::File(path) => path,
            Self::Cluster(..) | Self::Fixed => Path::new(""),
        };
        let file = path.display().to_string();
        let draft = match revision {
            Revision::File(bytes) => Draft::read(&file, &bytes[..]),
            Revision::Unreadable(cause) => Err(Problems::one(&file, "", cause, "check the path")),
            Revision::Resource(resource) => Draft::among(
                resource["metadata"]["name"].as_str().unwrap_or_default(),
                vec![resource.clone()],
            ),
            Revision::Standby(why) => return (PolicyState::Standby(why.clone()), Vec::new()),
        };
        let draft = match draft {
            Ok(draft) => draft,
            Err(problems) => return (PolicyState::Refused(problems), Vec::new()),
        };
        let folder = path.parent().unwrap_or(path);
        let files = loader
            .inputs(&draft, folder)
            .into_iter()
            .map(FileStamp::of)
            .collect();
        match loader.load(draft, folder, &[]).await {
            Ok(loaded) => (PolicyState::Loaded(Box::new(loaded)), files),
            Err(problems) => (PolicyState::Refused(problems), files),
        }
    }
}

impl PolicyVersion {
    /// For a policy that a command has made.
    pub fn fixed() -> Self {
        Self {
            revision: Arc::new(PolicySource::Fixed.revision()),
            source: Arc::new(PolicySource::Fixed),
            files: Arc::default(),
        }
    }

    /// Fails unless this is known to be the policy still, with the same plugins.
    pub fn check(&self) -> Result<(), Interruption> {
        if let Some(resources) = self.resources() {
            resources.cache.check()?;
        }
        if self.source.revision() == *self.revision && self.files.iter().all(FileStamp::is_current)
        {
            Ok(())
        } else {
            Err(Interruption::PolicyChanged)
        }
    }

    pub fn resources(&self) -> Option<&Resources> {
        match &*self.source {
            PolicySource::File(_) | PolicySource::Fixed => None,
            PolicySource::Cluster(resources, _) => Some(resources),
        }
    }

    /// Whether it is that of a KubeDescheduler.
    pub fn is_resource(&self) -> bool {
        matches!(*self.revision, Revision::Resource(_))
    }
}

impl PolicyFollower {
    /// Loads the file now. One that is bad from the start is bad input; later it only stops evictions.
    pub async fn of_file(path: PathBuf, loader: Loader) -> Result<Self, Problems> {
        let mut follower = Self::new(PolicySource::File(path), loader);
        follower.follow().await;
        match follower.state {
            PolicyState::Refused(problems) => Err(problems),
            _ => Ok(follower),
        }
    }

    /// Begins to watch the KubeDescheduler resources of a namespace.
    pub fn of_resources(api: &Api, namespace: &str, own: Identity, loader: Loader) -> Self {
        Self::new(
            PolicySource::Cluster(Resources::watch(api, namespace), own),
            loader,
        )
    }

    fn new(source: PolicySource, loader: Loader) -> Self {
        let version = PolicyVersion {
            source: Arc::new(source),
            revision: Arc::new(Revision::Standby(String::new())),
            files: Arc::default(),
        };
        Self {
            loader,
            version,
            state: PolicyState::Unknown,
            loaded_at: Instant::now(),
        }
    }

    /// The time between cycles, if the loaded policy is a KubeDescheduler.
    pub fn interval(&self) -> Option<Duration> {
        let PolicyState::Loaded(loaded) = &self.state else {
            return None;
        };
        Some(loaded.policy.resource.as_ref()?.interval())
    }

    /// Whether [`Self::follow`] has something to do, and why.
    pub(crate) fn due(&self) -> Option<Reload> {
        match self.version.check() {
            Err(Interruption::PolicyChanged) => Some(Reload::Changed),
            Ok(())
                if matches!(self.state, PolicyState::Refused(_))
                    && self.loaded_at.elapsed() > RETRY_REFUSED =>
            {
                Some(Reload::Retry)
            }
            _ => None,
        }
    }

    /// Loads the current revision.
    pub(crate) async fn follow(&mut self) {
        let revision = self.version.source.revision();
        let (state, files) = self.version.source.load(&revision, &self.loader).await;
        self.state = state;
        self.version.files = files.into();
        self.version.revision = Arc::new(revision);
        self.loaded_at = Instant::now();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reload {
    Changed,
    Retry,
}
