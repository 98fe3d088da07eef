//! The calls by which an engine hears of lost attempts, and withdraws attempts from the master's ledger.

use std::time::Duration;

use faro_shuffle::{AttemptId, ShuffleKey};
use jni::objects::{JClass, JLongArray};
use jni::sys::{jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use tokio::time::timeout;

use crate::client::CLIENTS;
use crate::guard::{fit, guard, long_array};
use crate::runtime;

#[jni_mangle("faro.core.Native")]
pub fn next_loss<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong, wait: jint) -> JLongArray<'local> {
    guard(env, |env| {
        let Some(client) = CLIENTS.find(client) else { return Ok(JLongArray::default()) };
        let lost = runtime::block_on(timeout(Duration::from_millis(fit("a wait", wait)?), client.manager.next_loss()));
        long_array(env, lost.unwrap_or_default().into_iter().map(|attempt| attempt.0))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn withdraw<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong, shuffle: jlong, attempt: jlong) {
    guard(env, |_| {
        if let Some(client) = CLIENTS.find(client) {
            client.manager.withdraw(ShuffleKey(shuffle.cast_unsigned()), AttemptId(attempt.cast_unsigned()));
        }
        Ok(())
    })
}
