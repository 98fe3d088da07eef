//! Faro's records against those of rustls itself, and against damage.

use faro_credentials::self_signed;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustls::sign::SingleCertAndKey;
use tokio::io::{DuplexStream, duplex};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::*;

fn configs() -> (Arc<ClientConfig>, Arc<ServerConfig>) {
    let (certificate, key) = self_signed().unwrap();
    let client = client_config([certificate.0.as_slice()]).unwrap();
    (client, server_config(Arc::new(SingleCertAndKey::from(certified_key(&[certificate], &key).unwrap()))))
}

/// Faro's end and rustls's end of one session, over a pipe that holds `capacity` bytes.
async fn mixed_pair(faro_serves: bool, capacity: usize) -> [Box<dyn Stream>; 2] {
    let ((client, server), (near, far)) = (configs(), duplex(capacity));
    if faro_serves {
        let theirs = TlsConnector::from(client).connect(SERVER_NAME.try_into().unwrap(), far);
        let (ours, theirs) = tokio::join!(accept(Box::new(near), server), theirs);
        let ((ours, channel), theirs) = (ours.unwrap(), theirs.unwrap());
        assert_eq!(channel, theirs.get_ref().1.export_keying_material([0; 32], EXPORTER, None).ok());
        [ours, Box::new(theirs)]
    } else {
        let (ours, theirs) = tokio::join!(connect(Box::new(near), client), TlsAcceptor::from(server).accept(far));
        [Box::new(ours.unwrap().0), Box::new(theirs.unwrap())]
    }
}

async fn carry(from: &mut Box<dyn Stream>, to: &mut Box<dyn Stream>, lens: &[usize], step: usize) {
    // Runs of zeros at a record's end look like padding.
    let pieces: Vec<Vec<u8>> = lens.iter().map(|&len| (0..len).map(|at| (at * len / 7 % 3) as u8).collect()).collect();
    let write = async {
        for piece in &pieces {
            from.write_all(piece).await.unwrap();
        }
        from.flush().await.unwrap();
    };
    let mut received = vec![0; lens.iter().sum()];
    let read = async {
        for part in received.chunks_mut(step) {
            to.read_exact(part).await.unwrap();
        }
    };
    tokio::join!(write, read);
    assert!(received == pieces.concat());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn faro_and_rustls_read_each_others_records_however_they_are_cut(
        faro_serves: bool,
        capacity in prop_oneof![64..300_usize, 300..1_000_000_usize],
        lens in prop::collection::vec(prop_oneof![0..40_usize, 16_380..16_390_usize, 0..600_000_usize], 1..6),
        step in prop_oneof![1..40_usize, 40..1_000_000_usize],
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let [mut ours, mut theirs] = mixed_pair(faro_serves, capacity).await;
            carry(&mut theirs, &mut ours, &lens, step).await;
            carry(&mut ours, &mut theirs, &lens, step).await;
        });
    }
}

/// A client's end, the wire that it writes to, the wire that the server reads, and the server's end.
async fn tapped() -> (Records, DuplexStream, DuplexStream, Box<dyn Stream>) {
    let ((client, server), (near, mut left), (mut right, far)) = (configs(), duplex(4096), duplex(4096));
    let ends = async { tokio::join!(connect(Box::new(near), client), accept(Box::new(far), server)) };
    let (client, server) = tokio::select! {
        ends = ends => ends,
        _ = tokio::io::copy_bidirectional(&mut left, &mut right) => unreachable!("neither end closes"),
    };
    (client.unwrap().0, left, right, server.unwrap().0)
}

#[tokio::test]
async fn a_record_that_is_changed_lost_repeated_moved_or_cut_is_an_error_and_never_data() {
    const RECORD: usize = records::HEADER + 3 + 17;
    type Harm = Box<dyn Fn(&[u8]) -> Vec<u8>>;
    let flips = (RECORD..2 * RECORD).map(|at| -> Harm {
        Box::new(move |wire| wire.iter().enumerate().map(|(index, byte)| byte ^ u8::from(index == at)).collect())
    });
    let orders = [&[0, 2][..], &[0, 0, 1], &[0, 2, 1]].map(|order| -> Harm {
        Box::new(move |wire| order.iter().flat_map(|index| &wire[index * RECORD..][..RECORD]).copied().collect())
    });
    let cut: Harm = Box::new(|wire| wire[..2 * RECORD - 1].to_vec());
    for harm in flips.chain(orders).chain([cut]) {
        let (mut client, mut left, mut right, mut server) = tapped().await;
        for data in [b"one", b"two", b"six"] {
            client.write_all(data).await.unwrap();
        }
        client.shutdown().await.unwrap();
        let (mut wire, mut received) = (Vec::new(), Vec::new());
        assert_eq!(left.read_to_end(&mut wire).await.unwrap(), 3 * RECORD);
        right.write_all(&harm(&wire)).await.unwrap();
        drop(right);
        assert!(server.read_to_end(&mut received).await.is_err() && server.read_u8().await.is_err());
        assert_eq!(received, b"one");
    }
}

#[tokio::test]
async fn a_key_is_not_used_past_its_life() {
    let (mut client, _left, _right, _server) = tapped().await;
    client.sealed_bytes = KEY_LIFE - 100;
    client.write_all(&[0; 80]).await.unwrap();
    assert!(client.write_all(&[0; 80]).await.unwrap_err().to_string().contains("all that its key may"));
}

#[tokio::test]
async fn a_handshake_past_its_limit_is_refused_before_it_is_read() {
    let (near, mut far) = duplex(64);
    far.write_all(&[HANDSHAKE, 3, 1, 0x40, 0]).await.unwrap();
    let error = accept(Box::new(near), configs().1).await.err().unwrap();
    assert!(error.to_string().contains("over the limit of 16384 bytes"), "{error}");
}
