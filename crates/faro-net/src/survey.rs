//! Asks many servers one question.

use futures_util::{StreamExt, stream};

use crate::message::{Reply, Request};
use crate::{Address, Env, Identity, NetError, Session};

/// Connections open at once, which stays inside a default descriptor limit.
const AT_ONCE: usize = 128;

/// Sends `request` to each of `servers` over a connection of its own. The replies are in the same order.
pub async fn survey(
    env: &Env,
    identity: &Identity,
    servers: Vec<Address>,
    request: &Request,
) -> Vec<(Address, Result<Reply, NetError>)> {
    let ask = |(index, address)| async move {
        let reply = async { Ok(Session::open(env, &address, identity).await?.0.call(request, &[]).await?.0) }.await;
        (index, (address, reply))
    };
    let mut replies: Vec<_> = stream::iter(servers).enumerate().map(ask).buffer_unordered(AT_ONCE).collect().await;
    replies.sort_unstable_by_key(|(index, _)| *index);
    replies.into_iter().map(|(_, reply)| reply).collect()
}
