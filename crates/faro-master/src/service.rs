//! Answers tasks that ask where a slot is, or use the ledger. Only those that show the key from a handle get in.

use std::sync::Arc;

use faro_net::message::{Refusal, RefusalCode, Reply, Request, Welcome};
use faro_net::server::{Connection, accept_loop};
use faro_net::{Listener, NetError};
use subtle::ConstantTimeEq;

use crate::master::Shared;

pub async fn serve(shared: Arc<Shared>, listener: Box<dyn Listener>) {
    accept_loop(listener, |connection| answer(shared.clone(), connection)).await;
}

async fn answer(shared: Arc<Shared>, mut connection: Connection) -> Result<(), NetError> {
    let admitted = connection.handshake(&shared.config.gate, |caller, hello| {
        if caller.app == shared.app && bool::from(hello.key.ct_eq(&shared.key)) {
            Ok(Welcome { pass: shared.task_pass().map(Box::new), ..Welcome::default() })
        } else {
            Err(Refusal::new(RefusalCode::Denied, "this is the master of another application, or the key is wrong"))
        }
    });
    if admitted.await?.is_none() {
        return Ok(());
    }
    while let Some(request) = connection.next().await? {
        let replies = &mut connection.replies;
        let reply = match request {
            Request::Locate(locate) => replies.busy_while(shared.locate(&locate)).await?.map(Reply::Located),
            Request::Declare(declare) => shared.declare(&declare).map(Reply::Done),
            Request::Consult(consult) => shared.state.lock().ledger.consult(&consult).map(Reply::Declared),
            Request::Loss(loss) => Ok(Reply::Done(replies.busy_while(shared.lose(&loss)).await?)),
            _ => Err(Refusal::new(RefusalCode::Denied, "this is an application's master, not a worker")),
        };
        match reply {
            Ok(reply) => connection.replies.send(&reply, &[][..]).await?,
            Err(refusal) => connection.refuse(refusal).await?,
        }
    }
    Ok(())
}
