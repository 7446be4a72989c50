//! Values and files that know nothing of Kubernetes' objects.

pub mod document;
pub mod duration;
pub mod json_list;
pub mod pointer;
pub mod problem;
pub mod protobuf;
pub mod quantity;
pub mod schema;
pub mod selector;
pub mod text;
