//! Positions in a snapshot. They are in name order, so comparing ids breaks ties by name, and they
//! mean nothing in another snapshot.

use std::hash::Hash;

use foldhash::HashMap;

/// A list that only one kind of id can index.
pub type ById<Id, T> = typed_index_collections::TiVec<Id, T>;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl From<usize> for $name {
            #[inline]
            fn from(position: usize) -> Self {
                Self(position as u32)
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from(id: $name) -> Self {
                id.0 as usize
            }
        }
    )*};
}

ids! {
    /// A pod.
    PodId;
    /// A node.
    NodeId;
    /// A namespace.
    NamespaceId;
    /// The pods of one template.
    GroupId;
}

/// Hands out 0, 1, 2... to distinct values, in the order they are first seen.
#[derive(Debug)]
pub struct Numbering<T>(HashMap<T, u32>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    /// The value's number, which is new if the value is.
    pub fn of(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value).or_insert(next)
    }

    /// In the order of their numbers.
    pub(super) fn into_values(self) -> Vec<T> {
        let mut values = Vec::from_iter((0..self.0.len()).map(|_| None));
        for (value, number) in self.0 {
            values[number as usize] = Some(value);
        }
        values.into_iter().map_while(|value| value).collect()
    }
}

/// The values must be distinct.
impl<T: Hash + Eq> FromIterator<T> for Numbering<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().zip(0..).collect())
    }
}

/// Keeps the values whose positions are used, in the order of their first use, and rewrites the uses to match.
pub(super) fn in_order_of_use<'a, T>(
    mut values: Vec<T>,
    uses: impl Iterator<Item = &'a mut u32>,
) -> Vec<T> {
    let mut new_positions = vec![u32::MAX; values.len()];
    let mut order = Vec::with_capacity(values.len());
    for position in uses {
        let new = &mut new_positions[*position as usize];
        if *new == u32::MAX {
            *new = order.len() as u32;
            order.push(*position as usize);
        }
        *position = *new;
    }
    if order.iter().copied().eq(0..values.len()) {
        values.shrink_to_fit();
        return values;
    }
    let mut values = Vec::from_iter(values.into_iter().map(Some));
    let mut ordered = Vec::with_capacity(order.len());
    ordered.extend(order.into_iter().filter_map(|at| values[at].take()));
    ordered
}

/// Lists of ids by a small number, in two allocations.
#[derive(Debug)]
pub(super) struct Buckets<Id> {
    starts: Vec<u32>,
    ids: Vec<Id>,
}

impl<Id> Default for Buckets<Id> {
    fn default() -> Self {
        Self {
            starts: vec![0],
            ids: Vec::new(),
        }
    }
}

impl<Id: Copy + From<usize>> Buckets<Id> {
    pub fn new(count: usize, bucket_of_id: impl Iterator<Item = Option<usize>> + Clone) -> Self {
        let mut starts = vec![0u32; count + 1];
        for bucket in bucket_of_id.clone().flatten() {
            starts[bucket + 1] += 1;
        }
        for at in 0..count {
            starts[at + 1] += starts[at];
        }
        let mut next = starts.clone();
        let mut ids = vec![Id::from(0); starts[count] as usize];
        for (id, bucket) in bucket_of_id.enumerate() {
            let Some(bucket) = bucket else { continue };
            ids[next[bucket] as usize] = id.into();
            next[bucket] += 1;
        }
        Self { starts, ids }
    }

    pub fn get(&self, bucket: usize) -> &[Id] {
        &self.ids[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}
