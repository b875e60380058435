//! The stored form of a run of ascending ids of one shard.

use fanfare_db::{Error, Result};
use fanfare_model::{Shard, UserId};
use integer_encoding::VarInt;

/// Every chunk but a shard's last holds this many, so an offset names its chunk.
pub const IDS: u64 = 2000;

/// The shard gives the last two digits.
const STRIDE: u64 = Shard::INBOXES as u64;

pub fn encode(ids: &[UserId]) -> Vec<u8> {
    let (mut bytes, mut previous, mut varint) = (Vec::new(), 0, [0; 10]);
    for id in ids {
        let length = (id.0 / STRIDE - previous).encode_var(&mut varint);
        bytes.extend(&varint[..length]);
        previous = id.0 / STRIDE;
    }
    bytes
}

pub fn decode(shard: Shard, mut bytes: &[u8]) -> Result<Vec<UserId>> {
    let (mut ids, mut id) = (Vec::new(), u64::from(shard.0));
    while !bytes.is_empty() {
        let next = u64::decode_var(bytes).and_then(|(delta, length)| {
            Some((id.checked_add(delta.checked_mul(STRIDE)?)?, length))
        });
        let (next, length) = next.ok_or(Error::Corrupt("a chunk of ids"))?;
        (id, bytes) = (next, &bytes[length..]);
        ids.push(UserId(id));
    }
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_fixed_and_reaches_both_ends() {
        let ids = [15, 115, 30_015, u64::MAX].map(UserId);
        let bytes = [0, 1, 0xab, 2, 0xb0, 0x9c, 0x8a, 0xae, 0x8f, 0x85, 0xd7, 0xc7, 2];
        assert_eq!(encode(&ids), bytes);
        assert_eq!(decode(Shard(15), &bytes).unwrap(), ids);
        assert!(decode(Shard(16), &bytes).is_err());
    }
}
