//! The packed form of cached entries, in memory and in Redis alike.

use std::ops::Range;

use integer_encoding::VarInt;

use crate::Key;

/// Entries back to back, newest first. Each is a varint length, an 8-byte id, a scope and a value.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct PackedEntries(pub Vec<u8>);

/// Where each entry lies, and its bytes after the length. Stops at anything malformed.
fn entries(pack: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (length, prefix) = match pack.get(start..)? {
            [short @ ..0x80, ..] => (usize::from(*short), 1),
            long => usize::decode_var(long)?,
        };
        let entry = pack.get(start + prefix..)?.get(..length)?;
        let place = start..start + prefix + length;
        start = place.end;
        Some((place, entry))
    })
}

pub fn find<'a>(pack: &'a [u8], key: &Key) -> Option<(Range<usize>, &'a [u8])> {
    let id = key.id.to_le_bytes();
    entries(pack).find_map(|(place, entry)| {
        let (_, rest) = entry
            .split_first_chunk()
            .filter(|(found, _)| **found == id)?;
        Some((place, rest.strip_prefix(&*key.scope)?))
    })
}

impl PackedEntries {
    /// The value, which also becomes the newest.
    pub fn touch(&mut self, key: &Key) -> Option<Vec<u8>> {
        let (place, value) = find(&self.0, key).map(|(place, value)| (place, value.to_vec()))?;
        self.0[..place.end].rotate_right(place.len());
        Some(value)
    }

    pub fn take(&mut self, key: &Key) -> Option<Vec<u8>> {
        let (place, value) = find(&self.0, key).map(|(place, value)| (place, value.to_vec()))?;
        self.0.drain(place);
        Some(value)
    }

    /// Makes this the newest entry, and drops the oldest to stay within `room` bytes.
    pub fn put(&mut self, key: &Key, value: &[u8], room: usize) {
        self.take(key);
        self.add(key, value, room);
    }

    /// The same, for a key that is known not to be here.
    pub fn add(&mut self, key: &Key, value: &[u8], room: usize) {
        let length = size_of_val(&key.id) + key.scope.len() + value.len();
        let mut prefix = [0; 10];
        let prefix_bytes = length.encode_var(&mut prefix);
        let size = prefix_bytes + length;
        let Some(left) = room.checked_sub(size) else {
            return;
        };
        if self.0.len() > left {
            let ends = entries(&self.0).map(|(place, _)| place.end);
            self.0
                .truncate(ends.take_while(|&end| end <= left).last().unwrap_or(0));
        }
        self.0.reserve_exact(size);
        for part in [
            &prefix[..prefix_bytes],
            &key.id.to_le_bytes(),
            &key.scope,
            value,
        ] {
            self.0.extend_from_slice(part);
        }
        self.0.rotate_right(size);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn key() -> impl Strategy<Value = Key> {
        let id = prop_oneof![0..4_u64, Just(u64::MAX)];
        (id, 0..2_u8).prop_map(|(id, scope)| Key {
            id,
            scope: [scope].into(),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn a_pack_is_a_list_of_the_newest_that_fit(
            steps in vec((key(), proptest::option::of(vec(any::<u8>(), 0..200))), 0..40),
            room in 0..600_usize,
        ) {
            let size = |value: &Vec<u8>| 9 + value.len() + (9 + value.len()).required_space();
            let mut pack = PackedEntries::default();
            let mut list = Vec::<(Key, Vec<u8>)>::new();
            for (key, value) in steps {
                let old = list.iter().position(|it| it.0 == key).map(|at| list.remove(at).1);
                match &value {
                    Some(value) => pack.put(&key, value, room),
                    None => prop_assert_eq!(&pack.touch(&key), &old),
                }
                list.splice(..0, value.or(old).filter(|it| size(it) <= room).map(|it| (key, it)));
                while list.iter().map(|it| size(&it.1)).sum::<usize>() > room {
                    list.pop();
                }
                prop_assert!(pack.0.capacity() <= room);
                prop_assert_eq!(entries(&pack.0).count(), list.len());
                for (key, value) in &list {
                    prop_assert_eq!(find(&pack.0, key).unwrap().1, value);
                }
            }
        }

        #[test]
        fn any_bytes_can_be_used_as_a_pack(bytes in vec(any::<u8>(), 0..80), key in key()) {
            let mut pack = PackedEntries(bytes);
            pack.put(&key, b"value", 64);
            prop_assert_eq!(pack.take(&key).unwrap(), b"value");
        }
    }
}
