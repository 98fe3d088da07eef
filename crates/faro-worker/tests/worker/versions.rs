//! Clients of earlier and later releases get an answer that they can read, and never a yes for what was not done.

use std::time::Duration;

use faro_net::Stream;
use faro_net::frame::{self, FrameReader, Header, MAX_HEADER};
use faro_net::message::{Hello, Reply, Request};
use faro_worker::MemoryDisk;

use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(5);

/// A header as the bytes of its Protocol Buffers.
#[derive(Debug, PartialEq)]
struct Raw(Vec<u8>);

impl Header for Raw {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(&self.0);
    }

    fn take(bytes: &[u8]) -> Result<Option<Self>, prost::DecodeError> {
        Ok(Some(Self(bytes.into())))
    }
}

/// `request`, with a field 99 that no release has.
fn from_a_later_release(request: &Request) -> Raw {
    let mut bytes = Vec::new();
    request.put(&mut bytes);
    bytes[1] += 3;
    bytes.extend([0x98, 0x06, 1]);
    Raw(bytes)
}

async fn next<H: Header>(replies: &mut FrameReader) -> H {
    replies.header(PATIENCE, MAX_HEADER).await.unwrap().unwrap()
}

/// The replies on `stream` that follow its welcome.
async fn welcomed(stream: Box<dyn Stream>) -> FrameReader {
    let mut replies = frame::split(stream, PATIENCE).0;
    assert!(matches!(next(&mut replies).await, Reply::Welcome(_)));
    replies
}

#[tokio::test(start_paused = true)]
async fn fields_of_a_later_release_are_ignored_and_the_rest_is_done() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let (mut client, batch) = (node.client(APP).await, block(APP, 0, 0, 0, 100, &mut fastrand::Rng::with_seed(0)));
    let hello = frame::head(&from_a_later_release(&Request::Hello(Hello::new(APP))), 0);
    let push = frame::head(&from_a_later_release(&client.header(0, 0)), batch.len());
    let mut replies = welcomed(node.raw(&[hello, push, batch.clone()].concat()).await).await;
    assert_eq!(next::<Reply>(&mut replies).await, Reply::Done(()));
    assert_eq!(client.read(0).await.unwrap()[&(0, 0)], [batch]);
}

#[tokio::test(start_paused = true)]
async fn a_kind_of_request_of_a_later_release_is_refused_as_unknown() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let frames = [frame::head(&Request::Hello(Hello::new(APP)), 0), frame::head(&Raw(vec![0x9a, 0x06, 0]), 0)];
    let mut replies = welcomed(node.raw(&frames.concat()).await).await;
    let Reply::Refused(refusal) = next(&mut replies).await else { panic!("it is refused") };
    assert!(refusal.reason.ends_with("this version does not know the message"), "{refusal:?}");
}

#[tokio::test(start_paused = true)]
async fn a_master_of_the_first_release_gets_the_reply_that_it_knows() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    node.client(APP).await.fill(0, 0..1, 1, 100).await.unwrap();
    let engine_id = [0x1a, 3, 0x0a, 1, b'x'];
    let hello = Raw([&[0x0a, 23, 0x0a, 16], &APP.0.to_le_bytes()[..], &engine_id].concat());
    let (release_shuffle_0, done) = (Raw(vec![0x22, 2, 0x08, 1]), Raw(vec![0x12, 0]));
    let frames = [frame::head(&hello, 0), frame::head(&release_shuffle_0, 0)];
    let mut replies = welcomed(node.raw(&frames.concat()).await).await;
    assert_eq!(next::<Raw>(&mut replies).await, done);
    assert_eq!(node.worker.stats().held_bytes, 0);
}
