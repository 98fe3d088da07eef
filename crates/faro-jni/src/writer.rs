//! The calls behind `faro.core.PageWriter`.
//!
//! Java fills a page through its address, with no lock. Only `submit`, `new_page` and `close_writer` let go of that
//! page, and Java makes those calls only on the thread that fills it.

use faro_shuffle::{AttemptId, Destination, MapIndex, PageWriter};
use jni::objects::{JByteArray, JByteBuffer, JClass, JLongArray, JString};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use parking_lot::Mutex;

use crate::client::CLIENTS;
use crate::guard::{Failure, Result, fit, guard, long_array};
use crate::runtime::for_a_slice;
use crate::table::Table;

const SPILL_AGAIN: jlong = -1;

struct Attempt {
    /// `None` once it has been aborted or has panicked.
    writer: Mutex<Option<Box<PageWriter>>>,
    page: Mutex<Vec<u8>>,
}

static WRITERS: Table<Attempt> = Table::new("writer");

impl Attempt {
    /// Runs `call` unless the writer is gone. A panic drops the writer, so a half-updated one can never finish.
    fn try_with<T>(&self, call: impl FnOnce(&mut PageWriter) -> Result<T>) -> Option<Result<T>> {
        let mut slot = self.writer.lock();
        let mut writer = slot.take()?;
        let result = call(&mut writer);
        *slot = Some(writer);
        Some(result)
    }

    fn with<T>(&self, call: impl FnOnce(&mut PageWriter) -> Result<T>) -> Result<T> {
        self.try_with(call).unwrap_or_else(|| Err(WRITERS.closed()))
    }
}

#[jni_mangle("faro.core.Native")]
pub fn open_writer<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    client: jlong,
    handle: JByteArray<'local>,
    map: jint,
    attempt: jlong,
    file: JString<'local>,
    checksum: JString<'local>,
) -> jlong {
    guard(env, |env| {
        let (map, attempt) = (MapIndex(fit("a map index", map)?), AttemptId(attempt.cast_unsigned()));
        let text = |string: &JString<'_>| (!string.is_null()).then(|| string.try_to_string(env)).transpose();
        let checksum = text(&checksum)?.map(|name| name.parse()).transpose()?;
        let destination = text(&file)?.map(|file| Destination { file: file.into(), checksum });
        let client = CLIENTS.get(client)?;
        let writer = client.manager.writer_into(&client.handle(env, &handle)?, map, attempt, destination)?;
        Ok(WRITERS.insert(Attempt { writer: Mutex::new(Some(Box::new(writer))), page: Mutex::default() }))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn memory_wanted<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong) -> jlong {
    guard(env, |_| WRITERS.get(writer)?.with(|writer| fit("the memory wanted", writer.memory_wanted())))
}

#[jni_mangle("faro.core.Native")]
pub fn grant<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong, bytes: jlong) {
    guard(env, |_| {
        WRITERS.get(writer)?.with(|writer| {
            writer.grant(fit("a grant", bytes)?);
            Ok(())
        })
    })
}

#[jni_mangle("faro.core.Native")]
pub fn make_room<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong) -> jboolean {
    guard(env, |_| WRITERS.get(writer)?.with(|writer| Ok(for_a_slice(writer.make_room())?.is_some())))
}

#[jni_mangle("faro.core.Native")]
pub fn new_page<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    writer: jlong,
    min_len: jint,
) -> JByteBuffer<'local> {
    guard(env, |env| {
        let attempt = WRITERS.get(writer)?;
        let mut page = attempt.page.lock();
        *page = attempt.with(|writer| Ok(writer.new_page(fit("a page's length", min_len)?)))?;
        // SAFETY: the allocation stays where it is, unread, until one of the three calls that let go of it, and Java
        // drops the buffer before it makes any of them.
        Ok(unsafe { env.new_direct_byte_buffer(page.as_mut_ptr(), page.capacity()) }?)
    })
}

#[jni_mangle("faro.core.Native")]
pub fn address<'local>(env: EnvUnowned<'local>, _: JClass<'local>, page: JByteBuffer<'local>) -> jlong {
    guard(env, |env| Ok(env.get_direct_buffer_address(&page)?.expose_provenance() as jlong))
}

#[jni_mangle("faro.core.Native")]
pub fn submit<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong, len: jint) {
    guard(env, |_| {
        let attempt = WRITERS.get(writer)?;
        let mut page = std::mem::take(&mut *attempt.page.lock());
        let len = fit("a page's length", len)?;
        if len > page.capacity() {
            return Err(Failure::Other(format!("{len} bytes were submitted from a page of {}", page.capacity())));
        }
        // SAFETY: `len` is within the capacity, and Java has written every byte up to it, padding included.
        unsafe { page.set_len(len) };
        attempt.with(|writer| Ok(writer.submit(page)?))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn spill<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong) -> jlong {
    guard(env, |_| {
        let spill = |writer: &mut PageWriter| match for_a_slice(writer.spill())? {
            Some(freed) => fit("the memory freed", freed),
            None => Ok(SPILL_AGAIN),
        };
        // The engine may ask from another thread just as the writer closes.
        WRITERS.find(writer).and_then(|attempt| attempt.try_with(spill)).unwrap_or(Ok(0))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn finish<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    writer: jlong,
    weights: JLongArray<'local>,
    lengths: JLongArray<'local>,
    checksums: JLongArray<'local>,
) -> JLongArray<'local> {
    guard(env, |env| {
        let Some(output) = WRITERS.get(writer)?.with(|writer| for_a_slice(writer.finish()))? else {
            return Ok(JLongArray::default());
        };
        let local = output.local.unwrap_or_default();
        for (array, values) in [(weights, output.weights), (lengths, local.lengths), (checksums, local.checksums)] {
            array.set_region(env, 0, &values.into_iter().map(u64::cast_signed).collect::<Vec<_>>())?;
        }
        let busy = output.busy.as_nanos() as u64;
        long_array(env, [output.bytes, output.digest, busy, local.spilled_bytes, local.spilled_raw_bytes])
    })
}

#[jni_mangle("faro.core.Native")]
pub fn abort_writer<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong) {
    guard(env, |_| {
        if let Some(attempt) = WRITERS.find(writer) {
            *attempt.writer.lock() = None;
        }
        Ok(())
    })
}

#[jni_mangle("faro.core.Native")]
pub fn close_writer<'local>(env: EnvUnowned<'local>, _: JClass<'local>, writer: jlong) {
    guard(env, |_| {
        WRITERS.remove(writer);
        Ok(())
    })
}
