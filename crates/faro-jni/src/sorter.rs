//! The calls behind `faro.core.PageSorter`. Pages are copied in and out, so no Java array is held while it works.

use std::path::PathBuf;

use faro_shuffle::PageSorter;
use jni::objects::{JByteArray, JClass, JString};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use parking_lot::Mutex;

use crate::guard::{Failure, fit, guard};
use crate::orders::{self, AfterInt, AfterVarInt, Number};
use crate::runtime::for_a_slice;
use crate::table::Table;

static SORTERS: Table<Mutex<PageSorter>> = Table::new("sorter");

#[jni_mangle("faro.core.Native")]
pub fn open_sorter<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    order: JString<'local>,
    memory: jlong,
    dir: JString<'local>,
) -> jlong {
    guard(env, |env| {
        let (memory, dir) = (fit("a sorter's memory", memory)?, PathBuf::from(dir.try_to_string(env)?));
        let sorter = match order.try_to_string(env)?.as_str() {
            "BYTES_AFTER_VAR_INT" => PageSorter::start(AfterVarInt, memory, &dir),
            "BYTES_AFTER_INT" => PageSorter::start(AfterInt, memory, &dir),
            "SIGNED" => PageSorter::start(Number(orders::signed), memory, &dir),
            "SIGNED_DESCENDING" => PageSorter::start(Number(|key: &[u8]| !orders::signed(key)), memory, &dir),
            "VAR_INT" => PageSorter::start(Number(orders::var_int), memory, &dir),
            other => return Err(Failure::Other(format!("there is no order {other}"))),
        };
        Ok(SORTERS.insert(Mutex::new(sorter?)))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn add_to_sorter<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    sorter: jlong,
    page: JByteArray<'local>,
    len: jint,
) -> jboolean {
    guard(env, |env| {
        let mut bytes = vec![0; fit("a page's length", len)?];
        page.get_region(env, 0, &mut bytes)?;
        let bytes = bytes.into_iter().map(i8::cast_unsigned).collect();
        Ok(for_a_slice(SORTERS.get(sorter)?.lock().add(bytes))?.is_some())
    })
}

#[jni_mangle("faro.core.Native")]
pub fn read_sorted<'local>(env: EnvUnowned<'local>, _: JClass<'local>, sorter: jlong) -> JByteArray<'local> {
    guard(env, |env| match for_a_slice(SORTERS.get(sorter)?.lock().next())? {
        Some(records) => Ok(env.byte_array_from_slice(records.unwrap_or_default())?),
        None => Ok(JByteArray::default()),
    })
}

#[jni_mangle("faro.core.Native")]
pub fn close_sorter<'local>(env: EnvUnowned<'local>, _: JClass<'local>, sorter: jlong) -> jlong {
    guard(env, |_| {
        fit("the records spilled", SORTERS.remove(sorter).map_or(0, |sorter| sorter.lock().spilled_records()))
    })
}
