//! Serialises long lists of plain numbers as one block of little-endian bytes.

use bytemuck::Pod;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Grid, Volume};

const _: () = assert!(cfg!(target_endian = "little"), "files hold numbers as they lie in memory");

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct Block<T>(std::marker::PhantomData<T>);

    impl<T: Pod> Visitor<'_> for Block<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a block of numbers")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            if bytes.len().is_multiple_of(size_of::<T>()) {
                Ok(bytemuck::pod_collect_to_vec(bytes))
            } else {
                Err(E::invalid_length(bytes.len(), &self))
            }
        }
    }
    deserializer.deserialize_byte_buf(Block(std::marker::PhantomData))
}

impl<T: Pod> Serialize for Volume<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(bound = "T: Pod")]
        struct Parts<'a, T>(Grid, #[serde(with = "self")] &'a [T]);
        Parts(self.grid, &self.values).serialize(serializer)
    }
}

impl<'de, T: Pod> Deserialize<'de> for Volume<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(bound = "T: Pod")]
        struct Parts<T>(Grid, #[serde(with = "self")] Vec<T>);
        let Parts(grid, values) = Parts::deserialize(deserializer)?;
        let fits = grid.size.iter().try_fold(1_usize, |count, &n| count.checked_mul(n)) == Some(values.len());
        if fits && grid.is_sound() {
            Ok(Self { grid, values })
        } else {
            Err(D::Error::custom("a volume does not fit its grid"))
        }
    }
}
