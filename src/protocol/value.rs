//! Inputs and outputs as a tree.

use std::hash::Hash;
use std::sync::LazyLock;

use xxhash_rust::xxh3::Xxh3;

use super::{Array, ArrayType};

/// A number is an array of shape `[]`, so that any number can be differentiable.
#[derive(Debug, Clone, PartialEq, Hash, Default)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Integer(i64),
    Text(String),
    Array(Array),
    /// An array whose values are hidden, as in `abstract_eval`.
    Abstract(ArrayType),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
}

/// The index in a path segment such as `[2]`.
pub(super) fn list_index(segment: &str) -> Option<usize> {
    let digits = segment.strip_prefix('[')?.strip_suffix(']')?;
    digits.parse().ok().filter(|index: &usize| index.to_string() == digits)
}

/// A hash of whatever `feed` writes. A secret seed keeps one client from forging a collision with another's.
pub(super) fn digest(feed: impl FnOnce(&mut Xxh3)) -> u128 {
    static SEED: LazyLock<u64> = LazyLock::new(|| uuid::Uuid::new_v4().as_u64_pair().1);
    let mut hasher = Xxh3::with_seed(*SEED);
    feed(&mut hasher);
    hasher.digest128()
}

impl Value {
    pub fn object<K: Into<String>>(members: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Object(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// The position of the member or item that `path` starts with, and the rest of the path. A derivative's
    /// members are named by whole paths, so a name may hold dots.
    fn step<'p>(&self, path: &'p str) -> Option<(usize, &'p str)> {
        match self {
            Self::Object(members) => members.iter().enumerate().find_map(|(index, (name, _))| {
                let rest = path.strip_prefix(name.as_str())?;
                Some((index, if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
            }),
            Self::List(items) => {
                let (segment, rest) = path.split_once('.').unwrap_or((path, ""));
                Some((list_index(segment).filter(|&index| index < items.len())?, rest))
            }
            _ => None,
        }
    }

    /// The value at a path such as `heat_sources.[0].power`, or null.
    pub fn at(&self, path: &str) -> &Value {
        match (self.step(path), self) {
            _ if path.is_empty() => self,
            (Some((index, rest)), Self::Object(members)) => members[index].1.at(rest),
            (Some((index, rest)), Self::List(items)) => items[index].at(rest),
            _ => &Self::Null,
        }
    }

    pub fn at_mut(&mut self, path: &str) -> Option<&mut Value> {
        match (self.step(path), self) {
            (_, this) if path.is_empty() => Some(this),
            (Some((index, rest)), Self::Object(members)) => members[index].1.at_mut(rest),
            (Some((index, rest)), Self::List(items)) => items[index].at_mut(rest),
            _ => None,
        }
    }

    /// A copy of the value at `path`. Panics if it is not a `T`, which the schema rules out.
    pub fn get<T: FromValue>(&self, path: &str) -> T {
        self.at(path).clone().into_type(path)
    }

    /// As [`Value::get`], but moves the value out instead of copying it.
    pub fn take<T: FromValue>(&mut self, path: &str) -> T {
        self.at_mut(path).map(std::mem::take).unwrap_or_default().into_type(path)
    }

    fn into_type<T: FromValue>(self, path: &str) -> T {
        T::from_value(self).unwrap_or_else(|| panic!("the schema gives `{path}` another type"))
    }

    pub fn array_type(&self) -> Option<&ArrayType> {
        match self {
            Self::Array(Array { kind, .. }) | Self::Abstract(kind) => Some(kind),
            _ => None,
        }
    }

    /// Every array in the tree, with its path.
    pub fn arrays(&self) -> Vec<(String, &ArrayType)> {
        let children: Vec<_> = match self {
            Self::Object(members) => members.iter().map(|(name, value)| (name.clone(), value)).collect(),
            Self::List(items) => items.iter().enumerate().map(|(i, item)| (format!("[{i}]"), item)).collect(),
            _ => Vec::new(),
        };
        let mut arrays = Vec::new();
        for (name, child) in children {
            arrays.extend(child.arrays().into_iter().map(|(path, kind)| (format!("{name}.{path}"), kind)));
            arrays.extend(child.array_type().map(|kind| (name, kind)));
        }
        arrays
    }

    /// Equal for equal values.
    pub fn identity(&self) -> u128 {
        digest(|hasher| self.hash(hasher))
    }

    /// The bytes that its arrays hold in memory.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Array(array) => size_of_val(array.values.as_slice()),
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Object(members) => members.iter().map(|(_, value)| value.bytes()).sum(),
            _ => 0,
        }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Array(Array::scalar(number))
    }
}

/// A type that [`Value::get`] can give.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! from_variant {
    ($($variant:ident => $target:ty),*) => {$(
        impl FromValue for $target {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }
        }
    )*};
}
from_variant!(Boolean => bool, Integer => i64, Text => String, Array => Array);

impl FromValue for Value {
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl FromValue for f64 {
    fn from_value(value: Value) -> Option<Self> {
        <[f64; 1]>::from_value(value).map(|[number]| number)
    }
}

impl<const N: usize> FromValue for [f64; N] {
    fn from_value(value: Value) -> Option<Self> {
        Array::from_value(value)?.values.try_into().ok()
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Option<Self> {
        if let Value::List(items) = value { items.into_iter().map(T::from_value).collect() } else { None }
    }
}
