//! Authenticated encryption, with AES-256-GCM, of blocks' payloads and of handles.
//!
//! An encrypted payload is the ciphertext, the tag and a salt. Each writer has a key of its own, derived from the
//! shuffle's secret, the attempt and that salt, which it draws at random. The nonce is the rest of the block's header,
//! which a writer never repeats. So no nonce repeats under a key, even if an engine were to reuse an attempt's id; and a
//! block decrypts only under the header that it was written with, so no store can move, reorder or cut off blocks.
//! A batch that is sent again keeps its bytes.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use bytes::Bytes;
use faro_credentials::Secret;
use faro_format::AttemptId;
use faro_format::block::Header;

/// The secret of one shuffle. Stores never see it.
pub type ShuffleSecret = Secret;

const TAG: usize = 16;

type Salt = [u8; 8];

/// Encrypts one writer's blocks.
pub struct Sealer {
    key: LessSafeKey,
    salt: Salt,
}

impl Sealer {
    pub fn new(secret: &ShuffleSecret, attempt: AttemptId) -> Self {
        let salt = random();
        Self { key: block_key(secret, attempt, salt), salt }
    }

    /// Encrypts the payload of the block with `header`, even an empty one. No two calls may have the same header.
    pub fn seal(&self, header: &Header, payload: &mut Vec<u8>) {
        seal(&self.key, nonce(header), payload, &self.salt);
    }
}

/// Decrypts the blocks of any writer.
pub struct Opener {
    secret: ShuffleSecret,
    /// One writer's blocks mostly lie together.
    latest: Option<((AttemptId, Salt), LessSafeKey)>,
}

impl Opener {
    pub fn new(secret: ShuffleSecret) -> Self {
        Self { secret, latest: None }
    }

    /// The payload as it was before [`Sealer::seal`], if that made it for this header.
    pub fn open(&mut self, header: &Header, payload: &[u8]) -> Option<Bytes> {
        let (sealed, &salt) = payload.split_last_chunk()?;
        let writer = (header.attempt, salt);
        self.latest.take_if(|(latest, _)| *latest != writer);
        let (_, key) = self.latest.get_or_insert_with(|| (writer, block_key(&self.secret, header.attempt, salt)));
        open(key, nonce(header), sealed).map(Bytes::from)
    }
}

/// Encrypts a handle under a key that is used only once.
pub fn seal_handle(handle: &[u8], engine_secret: &[u8]) -> Vec<u8> {
    let (salt, mut sealed) = (random(), handle.to_vec());
    seal(&handle_key(engine_secret, &salt), Nonce::assume_unique_for_key([0; NONCE_LEN]), &mut sealed, &salt);
    sealed
}

/// What [`seal_handle`] was given, if it was given this secret.
pub fn open_handle(sealed: &[u8], engine_secret: &[u8]) -> Option<Vec<u8>> {
    let (sealed, salt) = sealed.split_last_chunk()?;
    open(&handle_key(engine_secret, salt), Nonce::assume_unique_for_key([0; NONCE_LEN]), sealed)
}

fn seal(key: &LessSafeKey, nonce: Nonce, bytes: &mut Vec<u8>, salt: &[u8]) {
    key.seal_in_place_append_tag(nonce, Aad::empty(), bytes).expect("it is far shorter than the cipher's limit");
    bytes.extend_from_slice(salt);
}

fn open(key: &LessSafeKey, nonce: Nonce, sealed: &[u8]) -> Option<Vec<u8>> {
    let (ciphertext, tag) = sealed.split_last_chunk::<TAG>()?;
    let mut plain = vec![0; ciphertext.len()];
    key.open_separate_gather(nonce, Aad::empty(), ciphertext, tag, &mut plain).ok()?;
    Some(plain)
}

fn nonce(&Header { attempt: _, partition, sequence, last, continues }: &Header) -> Nonce {
    let words = [partition.0, sequence, u32::from(last) | u32::from(continues) << 1].map(u32::to_le_bytes);
    Nonce::try_assume_unique_for_key(words.as_flattened()).expect("three words make a nonce")
}

fn block_key(secret: &ShuffleSecret, attempt: AttemptId, salt: Salt) -> LessSafeKey {
    key(&secret.derive("blocks", [attempt.0.to_le_bytes(), salt].as_flattened()))
}

fn handle_key(engine_secret: &[u8], salt: &[u8; 16]) -> LessSafeKey {
    key(&Secret::from(engine_secret.to_vec()).derive("faro handle", salt))
}

fn key(derived: &Secret) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, derived.expose()).expect("a derived key has 256 bits"))
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    *Secret::random().expose().first_chunk().expect("no more is drawn than a secret holds")
}

#[cfg(test)]
mod tests;
