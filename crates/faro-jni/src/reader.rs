//! The calls behind `faro.core.PageReader`. Blocks are decoded straight into a Java array, which is pinned only for
//! that and never across a wait.

use faro_shuffle::{AttemptId, Input, MapIndex, PageReader, PartitionId, Reading, Source, StoreKind};
use jni::objects::{JByteArray, JClass, JLongArray, ReleaseMode};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use parking_lot::Mutex;

use crate::client::CLIENTS;
use crate::guard::{Result, fit, guard, long_array};
use crate::runtime::for_a_slice;
use crate::table::Table;

const READ_AGAIN: jint = 0;
const READ_END: jint = -1;
const READ_HUNGRY: jint = -2;

pub static READERS: Table<Mutex<PageReader>> = Table::new("reader");

#[jni_mangle("faro.core.Native")]
pub fn open_reader<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    client: jlong,
    handle: JByteArray<'local>,
    inputs: JLongArray<'local>,
    count: jint,
    read_ahead: jboolean,
) -> jlong {
    guard(env, |env| {
        let mut words = vec![[0; 2]; fit("the number of inputs", count)?];
        inputs.get_region(env, 0, words.as_flattened_mut())?;
        let inputs = words.into_iter().map(|[attempt, place]| Input {
            map: MapIndex((place >> 32) as u32),
            attempt: AttemptId(attempt.cast_unsigned()),
            partition: PartitionId(place as u32),
        });
        let client = CLIENTS.get(client)?;
        let (handle, inputs) = (client.handle(env, &handle)?, inputs.collect());
        let reader = match handle.store() {
            StoreKind::Remote => client.manager.reader(&handle, inputs)?,
            StoreKind::Local { .. } => client.manager.fed_reader(&handle, &inputs, read_ahead)?,
        };
        Ok(READERS.insert(Mutex::new(reader)))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn open_declared_reader<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    client: jlong,
    handle: JByteArray<'local>,
    sources: JLongArray<'local>,
    count: jint,
    frugal: jboolean,
    tag_by_source: jboolean,
) -> jlong {
    guard(env, |env| {
        let mut words = vec![[0; 3]; fit("the number of sources", count)?];
        sources.get_region(env, 0, words.as_flattened_mut())?;
        let sources = words.into_iter().map(|[map, attempt, range]| {
            let (map, attempt) = (MapIndex(fit("a map index", map)?), AttemptId(attempt.cast_unsigned()));
            Ok(Source { map, attempt, partitions: (range >> 32) as u32..range as u32 })
        });
        let client = CLIENTS.get(client)?;
        let (handle, sources) = (client.handle(env, &handle)?, sources.collect::<Result<_>>()?);
        let reader = client.manager.declared_reader_with(&handle, sources, Reading { frugal, tag_by_source })?;
        Ok(READERS.insert(Mutex::new(reader)))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn read<'local>(env: EnvUnowned<'local>, _: JClass<'local>, reader: jlong, page: JByteArray<'local>) -> jint {
    guard(env, |env| {
        let reader = READERS.get(reader)?;
        let mut reader = reader.lock();
        let needed = match for_a_slice(reader.next_len())? {
            None => return Ok(READ_AGAIN),
            Some(None) => return Ok(READ_END),
            Some(Some(0)) => return Ok(READ_HUNGRY),
            Some(Some(needed)) => needed,
        };
        if needed > page.len(env)? {
            // Entries take at least eight bytes, so this cannot be taken for the end or for hunger.
            return Ok(-fit::<jint, _>("a record's length", needed)?);
        }
        // SAFETY: Java hands over a page that nothing else uses, and `fill` neither waits nor calls the JVM.
        let mut pinned = unsafe { page.get_elements_critical(env, ReleaseMode::CopyBack) }?;
        // SAFETY: these are the pinned bytes, borrowed for no longer, and `i8` and `u8` have the same layout.
        let bytes = unsafe { std::slice::from_raw_parts_mut(pinned.as_mut_ptr().cast::<u8>(), pinned.len()) };
        fit("a page's length", reader.fill(bytes)?)
    })
}

#[jni_mangle("faro.core.Native")]
pub fn close_reader<'local>(env: EnvUnowned<'local>, _: JClass<'local>, reader: jlong) -> JLongArray<'local> {
    guard(env, |env| {
        let stats = READERS.remove(reader).ok_or_else(|| READERS.closed())?.lock().stats();
        long_array(
            env,
            [stats.blocks, stats.bytes, stats.local_blocks, stats.local_bytes, stats.waited.as_millis() as u64],
        )
    })
}
