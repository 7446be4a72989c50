//! Builds requests, apart from sending them.

use kube::core::{
    ApiResource, DynamicObject, GroupVersionKind, Resource,
    params::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
        WatchParams,
    },
};
use serde::Serialize;

use crate::Failure;

pub(crate) type Request = http::Request<Vec<u8>>;

/// The objects of one resource, in one namespace or in all.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint(kube::core::Request);

/// Text as one part of a path.
fn segment(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn body(object: &impl Serialize) -> Result<Vec<u8>, Failure> {
    serde_json::to_vec(object).map_err(Failure::unanswered)
}

impl Endpoint {
    pub fn new(api_version: &str, resource: &str, namespace: Option<&str>) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(&segment(group), &segment(version), "");
        let resource = ApiResource::from_gvk_with_plural(&kind, &segment(resource));
        Self(kube::core::Request::new(DynamicObject::url_path(
            &resource,
            namespace.map(segment).as_deref(),
        )))
    }

    /// Asks which resources an API version has.
    pub fn discover(api_version: &str) -> Result<Request, Failure> {
        let root = Self::new(api_version, "", None).0.url_path;
        http::Request::get(root.trim_end_matches('/'))
            .body(Vec::new())
            .map_err(Failure::unanswered)
    }

    pub fn get(&self, name: &str) -> Result<Request, Failure> {
        self.0
            .get(name, &GetParams::default())
            .map_err(Failure::unanswered)
    }

    pub fn list(&self, params: &ListParams) -> Result<Request, Failure> {
        self.0.list(params).map_err(Failure::unanswered)
    }

    pub fn watch(&self, params: &WatchParams, version: &str) -> Result<Request, Failure> {
        self.0.watch(params, version).map_err(Failure::unanswered)
    }

    pub fn create(&self, object: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .create(&PostParams::default(), body(object)?)
            .map_err(Failure::unanswered)
    }

    pub fn replace(&self, name: &str, object: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .replace(name, &PostParams::default(), body(object)?)
            .map_err(Failure::unanswered)
    }

    pub fn merge_patch(&self, name: &str, patch: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .patch(name, &PatchParams::default(), &Patch::Merge(patch))
            .map_err(Failure::unanswered)
    }

    /// Lists are merged by their keys, so that the entries of others stay.
    pub fn strategic_patch(&self, name: &str, patch: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .patch(name, &PatchParams::default(), &Patch::Strategic(patch))
            .map_err(Failure::unanswered)
    }

    /// With a `version`, only if the object still has that.
    pub fn delete(&self, name: &str, version: Option<String>) -> Result<Request, Failure> {
        let preconditions = version.map(|version| Preconditions {
            resource_version: Some(version),
            uid: None,
        });
        self.0
            .delete(
                name,
                &DeleteParams {
                    preconditions,
                    ..DeleteParams::default()
                },
            )
            .map_err(Failure::unanswered)
    }

    pub fn merge_status(&self, name: &str, patch: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .patch_subresource(
                "status",
                name,
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .map_err(Failure::unanswered)
    }

    pub fn evict(&self, name: &str, eviction: &impl Serialize) -> Result<Request, Failure> {
        self.0
            .create_subresource("eviction", name, &PostParams::default(), body(eviction)?)
            .map_err(Failure::unanswered)
    }
}

/// The same write, which the server then admits and does not store.
pub(crate) fn dry_run(mut request: Request) -> Result<Request, Failure> {
    *request.uri_mut() = format!("{}?dryRun=All", request.uri().path())
        .parse()
        .map_err(Failure::unanswered)?;
    Ok(request)
}

/// The RBAC rule to quote in a warning.
pub(crate) fn rule(group: &str, resource: &str, verbs: &str) -> String {
    format!("grant {{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_policy_cannot_leave_its_part_of_the_path() {
        let request = Endpoint::new("v1", "secrets", Some("a/../b?"))
            .get("c d")
            .unwrap();
        let parts: Vec<_> = request.uri().path().split('/').collect();
        assert_eq!((parts.len(), parts[5]), (7, "secrets"));
        assert_eq!(
            Endpoint::discover("a/../b/v1").unwrap().uri().path(),
            "/apis/a%2F..%2Fb/v1"
        );
    }
}
