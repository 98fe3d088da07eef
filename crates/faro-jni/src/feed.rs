//! The calls behind `faro.core.Feed`, by which an engine brings a reader the local store's bytes.

use faro_shuffle::{AttemptId, Feed, MapFiles, Piece};
use jni::objects::{JByteArray, JClass, JLongArray, JObjectArray, JString, ReleaseMode};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};

use crate::client::string_at;
use crate::guard::{Failure, Result, fit, guard, long_array};
use crate::reader::READERS;

fn with_feed<T>(reader: jlong, call: impl FnOnce(&mut Feed) -> T) -> Result<T> {
    READERS.get(reader)?.lock().feed().map(call).ok_or_else(|| Failure::Other("the reader takes no input".into()))
}

#[jni_mangle("faro.core.Native")]
pub fn missing<'local>(env: EnvUnowned<'local>, _: JClass<'local>, reader: jlong) -> JLongArray<'local> {
    guard(env, |env| {
        let (reach, attempts) = with_feed(reader, |feed| (feed.reach(), feed.missing()))?;
        long_array(env, attempts.into_iter().map(|attempt| attempt.0).chain([reach.end.into(), reach.bytes as u64]))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn read_files<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    reader: jlong,
    attempts: JLongArray<'local>,
    paths: JObjectArray<'local, JString<'local>>,
) {
    guard(env, |env| {
        let mut ids = vec![0; attempts.len(env)?];
        attempts.get_region(env, 0, &mut ids)?;
        let files = ids.into_iter().enumerate().map(|(at, id)| {
            let (data, index) = (string_at(env, &paths, 2 * at)?.into(), string_at(env, &paths, 2 * at + 1)?.into());
            Ok((AttemptId(id.cast_unsigned()), MapFiles { data, index }))
        });
        let files = files.collect::<Result<Vec<_>>>()?;
        with_feed(reader, |feed| feed.read_files(files))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn supply<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    reader: jlong,
    attempt: jlong,
    start: jint,
    end: jint,
    remote: jboolean,
    buffer: JByteArray<'local>,
    len: jint,
    last: jboolean,
) {
    guard(env, |env| {
        let len: usize = fit("a piece's length", len)?;
        // SAFETY: Java hands over a buffer that nothing else uses, and copying it neither waits nor calls the JVM.
        let pinned = unsafe { buffer.get_elements_critical(env, ReleaseMode::NoCopyBack) }?;
        let bytes: Vec<u8> = pinned[..len].iter().map(|byte| byte.cast_unsigned()).collect();
        drop(pinned);
        let (attempt, partitions) =
            (AttemptId(attempt.cast_unsigned()), fit("a partition", start)?..fit("a partition", end)?);
        with_feed(reader, |feed| feed.supply(Piece { attempt, partitions, bytes: bytes.into(), last, remote }))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn close_feed<'local>(env: EnvUnowned<'local>, _: JClass<'local>, reader: jlong) {
    guard(env, |_| with_feed(reader, Feed::close))
}

#[jni_mangle("faro.core.Native")]
pub fn fault<'local>(env: EnvUnowned<'local>, _: JClass<'local>, reader: jlong) -> JLongArray<'local> {
    guard(env, |env| {
        let error = READERS.get(reader)?.lock().error().cloned();
        let map = error.as_ref().and_then(|error| error.map()).map(|map| map.0);
        let partition = error.as_ref().and_then(|error| error.partition()).map(|partition| partition.0);
        let maps = error.iter().flat_map(|error| error.maps()).map(|map| Some(map.0));
        long_array(env, [map, partition].into_iter().chain(maps).map(|id| id.map_or(u64::MAX, u64::from)))
    })
}
