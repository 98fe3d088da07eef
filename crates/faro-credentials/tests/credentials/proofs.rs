use faro_credentials::{Authority, Claims, Denial, Pass, Purpose, Terms};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use crate::NOW;

const CHANNEL: &[u8] = b"this connection";
const LIMITED: Terms = Terms { operator: false, quota: Some(1 << 30), expires: Some(NOW + 60) };

fn tenant() -> (Authority, Pass) {
    let mut authority = Authority::new(NOW).unwrap();
    let pass = authority.issue("a", LIMITED).unwrap().pass(7);
    (authority, pass)
}

fn judge(authority: &Authority, pass: &Pass) -> Result<(), Denial> {
    authority.worker.verify(&pass.prove(CHANNEL), CHANNEL, NOW)
}

#[test]
fn a_proof_holds_only_on_its_connection_in_its_cluster_until_it_expires() {
    let (authority, master) = tenant();
    for pass in [master.for_tasks().unwrap(), master] {
        let (keyring, proof) = (&authority.worker, pass.prove(CHANNEL));
        assert_eq!((keyring.verify(&proof, CHANNEL, NOW + 59), proof.app()), (Ok(()), pass.app()));
        assert_eq!(keyring.verify(&proof, b"another", NOW), Err(Denial::Foreign));
        assert_eq!(keyring.verify(&proof, CHANNEL, NOW + 60), Err(Denial::Expired("a".into(), NOW + 60)));
        assert_eq!(judge(&tenant().0, &pass), Err(Denial::Foreign));
    }
}

#[test]
fn no_claim_can_be_edited() {
    let (mut authority, pass) = tenant();
    authority.rotate(NOW).unwrap();
    let edits: [fn(&mut Claims); 6] = [
        |claims| claims.name = "b".into(),
        |claims| claims.operator = true,
        |claims| claims.quota = None,
        |claims| claims.expires = None,
        |claims| claims.generation = 2,
        |claims| claims.serial += 1,
    ];
    for edit in edits {
        let mut edited = pass.clone();
        edit(&mut edited.claims);
        assert_eq!(judge(&authority, &edited), Err(Denial::Foreign));
    }
}

#[test]
fn no_key_serves_another_purpose() {
    let (mut authority, master) = tenant();
    let operator = authority.issue("o", Terms { operator: true, ..Terms::default() }).unwrap().pass(7);
    let passes = [master.for_tasks().unwrap(), master, operator, authority.worker.observer_passes().remove(0)];
    for pass in &passes {
        for other in &passes {
            let mut relabelled = pass.clone();
            relabelled.purpose = other.purpose;
            assert_eq!(judge(&authority, &relabelled).is_ok(), pass == other, "{pass:?} as {other:?}");
        }
        assert!(!format!("{pass:?} {:?}", pass.prove(CHANNEL)).contains('['), "no bytes are shown");
        assert_eq!(pass.for_tasks().is_some(), pass.purpose() == Purpose::Master);
    }
}

#[test]
fn a_tenant_that_derives_an_operators_key_from_its_own_is_refused() {
    let mut authority = Authority::new(NOW).unwrap();
    let mut credential = authority.issue("a", LIMITED).unwrap();
    credential.claims.operator = true;
    let mut pass = credential.pass(7);
    pass.claims.operator = false;
    assert_eq!((pass.purpose(), judge(&authority, &pass)), (Purpose::Operator, Err(Denial::Foreign)));
}

#[test]
fn an_application_belongs_to_its_tenant_and_outlives_a_renewal() {
    let (mut authority, first) = tenant();
    assert_ne!(authority.issue("b", LIMITED).unwrap().pass(7).app(), first.app());
    authority.rotate(NOW).unwrap();
    let renewed = authority.issue("a", Terms::default()).unwrap();
    assert_eq!(renewed.pass(7).app(), first.app());
    assert_ne!(renewed.pass(8).app(), first.app());
}

#[test]
fn revoking_ends_one_names_credentials_up_to_then() {
    let (mut authority, old) = tenant();
    let [other, new] = ["b", "a"].map(|name| authority.issue(name, LIMITED).unwrap().pass(7));
    let revoked = Err(Denial::Revoked("a".into()));
    authority.revoke("a", true).unwrap();
    assert_eq!([&old, &new].map(|pass| judge(&authority, pass)), [revoked.clone(), Ok(())]);
    authority.revoke("a", false).unwrap();
    let again = authority.issue("a", LIMITED).unwrap().pass(7);
    assert_eq!([&new, &other, &again].map(|pass| judge(&authority, pass)), [revoked, Ok(()), Ok(())]);
}

#[test]
fn a_generation_works_from_its_rotation_until_it_is_retired() {
    let (mut authority, old) = tenant();
    let (before, old_token) = (authority.clone(), authority.console_token());
    authority.rotate(NOW).unwrap();
    assert_eq!(authority.retire(NOW).unwrap_err().to_string(), "this would cut off a; renew or revoke first");
    let new = authority.issue("a", LIMITED).unwrap().pass(7);
    assert_eq!([&old, &new].map(|pass| judge(&authority, pass)), [Ok(()), Ok(())]);
    assert!(authority.worker.admits_console_token(&old_token) && !authority.worker.admits_console_token(""));
    authority.retire(NOW).unwrap();
    assert_eq!([&old, &new].map(|pass| judge(&authority, pass)), [Err(Denial::Retired(1)), Ok(())]);
    assert_eq!(judge(&before, &new), Err(Denial::Early(2)));
    assert!(!authority.worker.admits_console_token(&old_token));
    assert!(authority.worker.admits_console_token(&authority.console_token()));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_changed_proof_is_refused_or_says_the_same(at: prop::sample::Index, bit in 0..8_u32) {
        let (authority, pass) = tenant();
        let proof = pass.prove(CHANNEL);
        let mut bytes = proof.encode_to_vec();
        let at = at.index(bytes.len());
        bytes[at] ^= 1_u8 << bit;
        if let Ok(changed) = faro_credentials::Proof::decode(&bytes[..]) {
            prop_assert!(changed == proof || authority.worker.verify(&changed, CHANNEL, NOW).is_err());
        }
    }
}
