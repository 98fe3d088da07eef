//! Asks many workers one of an operator's questions.

use futures_util::{StreamExt, stream};

use crate::message::{Refusal, RefusalCode, Reply, Request};
use crate::{Address, Env, Identity, NetError, Session};

/// Connections open at once, which stays inside a default descriptor limit.
const AT_ONCE: usize = 128;

/// Sends `request` to each of `workers` over a connection of its own. The replies are in the same order.
pub async fn survey(
    env: &Env,
    identity: &Identity,
    workers: Vec<Address>,
    request: &Request,
) -> Vec<(Address, Result<Reply, NetError>)> {
    let ask = |(index, address)| async move {
        let reply = call(env, identity, &address, request).await;
        (index, (address, reply))
    };
    let mut replies: Vec<_> = stream::iter(workers).enumerate().map(ask).buffer_unordered(AT_ONCE).collect().await;
    replies.sort_unstable_by_key(|(index, _)| *index);
    replies.into_iter().map(|(_, reply)| reply).collect()
}

async fn call(env: &Env, identity: &Identity, address: &Address, request: &Request) -> Result<Reply, NetError> {
    let (mut session, welcome) = Session::open(env, address, identity).await?;
    // A release that names no version has neither status, drain nor evict.
    if welcome.version.is_empty() {
        let reason = "its release is older than this command; upgrade it";
        return Err(NetError::Refused(Refusal::new(RefusalCode::Unavailable, reason)));
    }
    Ok(session.call(request, &[]).await?.0)
}
