//! A renewal that can be believed wherever it is found: an Ed25519 signature, and then the message.
//!
//! Each application has a key of its own, and what a renewal releases is released for good, so a replay does no harm.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use faro_net::Env;
use faro_net::message::Renew;
use prost::Message;

const SIGNATURE: usize = 64;

/// The most spans of one renewal, which keeps it well inside a node.
const MAX_SPANS: usize = 16_384;

pub struct Signer(Ed25519KeyPair);

impl Signer {
    pub fn new(env: &Env) -> Self {
        let seed = [env.entropy.draw().to_le_bytes(), env.entropy.draw().to_le_bytes()].concat();
        Self(Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed"))
    }

    pub fn public_key(&self) -> Vec<u8> {
        self.0.public_key().as_ref().to_vec()
    }

    pub fn sign(&self, renewal: &Renew) -> Vec<u8> {
        let horizon = renewal.live.get(MAX_SPANS).map_or(renewal.horizon, |left_out| left_out.start);
        let live = renewal.live.iter().take(MAX_SPANS).copied().collect();
        let message = Renew { horizon, live, stopped: renewal.stopped, ..Renew::default() }.encode_to_vec();
        [self.0.sign(&message).as_ref(), &message].concat()
    }
}

/// The renewal in `signed`, if the master whose [`Renew::signer`] is `signer` wrote it.
pub fn verify_renewal(signer: &[u8], signed: &[u8]) -> Option<Renew> {
    let (signature, message) = signed.split_at_checked(SIGNATURE)?;
    UnparsedPublicKey::new(&ED25519, signer).verify(message, signature).ok()?;
    Renew::decode(message).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_renewal_of_the_right_master_is_believed() {
        let (ours, theirs) = (Signer::new(&Env::system()), Signer::new(&Env::system()));
        let renewal = Renew { horizon: 9, live: vec![(2..5).into()], ..Renew::default() };
        let (key, signed) = (ours.public_key(), ours.sign(&renewal));
        assert_eq!(verify_renewal(&key, &theirs.sign(&renewal)), None);
        assert_eq!(verify_renewal(&[], &signed), None);
        for at in 0..signed.len() {
            let mut flipped = signed.clone();
            flipped[at] ^= 1;
            assert_eq!((verify_renewal(&key, &flipped), verify_renewal(&key, &signed[..at])), (None, None));
        }
        assert_eq!(verify_renewal(&key, &signed), Some(renewal));
    }

    #[test]
    fn a_renewal_that_is_cut_short_releases_nothing_that_it_leaves_out() {
        let signer = Signer::new(&Env::system());
        let live = (0..20_000).map(|id| (2 * id..2 * id + 1).into()).collect();
        let signed = signer.sign(&Renew { horizon: 40_000, live, ..Renew::default() });
        let read = verify_renewal(&signer.public_key(), &signed).unwrap();
        assert_eq!((read.live.len(), read.horizon), (MAX_SPANS, 2 * MAX_SPANS as u64));
    }
}
