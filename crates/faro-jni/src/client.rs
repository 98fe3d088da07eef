//! The calls behind `faro.core.Client`: settings, the master, and the life of a shuffle.

use std::collections::BTreeMap;
use std::pin::Pin;

use faro_shuffle::{
    AppInfo, Layout, MasterOptions, PageManager, Resources, Settings, ShuffleHandle, ShuffleKey, ShuffleSpec, StoreKind,
};
use jni::objects::{JByteArray, JClass, JObjectArray, JString};
use jni::sys::{jboolean, jint, jlong};
use jni::{Env, EnvUnowned, jni_mangle};
use parking_lot::Mutex;

use crate::guard::{Result, fit, guard};
use crate::runtime::{self, for_a_slice};
use crate::{logs, table::Table};

/// The most handles that are kept parsed.
const HANDLES: usize = 64;

pub struct Client {
    pub manager: PageManager,
    has_cluster: bool,
    falls_back: bool,
    /// The handles that tasks have lately brought, by their bytes.
    handles: Mutex<BTreeMap<Vec<u8>, ShuffleHandle>>,
}

impl Client {
    pub fn handle(&self, env: &Env<'_>, bytes: &JByteArray<'_>) -> Result<ShuffleHandle> {
        let bytes = env.convert_byte_array(bytes)?;
        let mut handles = self.handles.lock();
        if let Some(handle) = handles.get(&bytes) {
            return Ok(handle.clone());
        }
        let handle = ShuffleHandle::from_bytes(&bytes)?;
        if handles.len() >= HANDLES {
            handles.clear();
        }
        handles.insert(bytes, handle.clone());
        Ok(handle)
    }
}

/// Kept between slices, because starting it again would also start its deadline again.
type Registration = Pin<Box<dyn Future<Output = faro_shuffle::Result<ShuffleHandle>> + Send>>;

pub static CLIENTS: Table<Client> = Table::new("Faro client");
static REGISTRATIONS: Table<Mutex<Registration>> = Table::new("registration");

/// Reads the code that `faro.core.Layout` gives.
fn parse_layout(code: jint) -> Result<Layout> {
    Ok(match code {
        -1 => Layout::Records,
        -2 => Layout::Stream,
        -3 => Layout::Framed,
        fields => Layout::Rows { fields: fit("the number of fields", fields)? },
    })
}

pub fn string_at(env: &mut Env<'_>, strings: &JObjectArray<'_, JString<'_>>, index: usize) -> Result<String> {
    let string = strings.get_element(env, index)?;
    let text = string.try_to_string(env)?;
    env.delete_local_ref(string);
    Ok(text)
}

#[jni_mangle("faro.core.Native")]
pub fn open<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    prefix: JString<'local>,
    settings: JObjectArray<'local, JString<'local>>,
    encrypt: jboolean,
    native_memory: jlong,
    task_slots: jint,
    debug: jboolean,
) -> jlong {
    guard(env, |env| {
        logs::start(debug);
        let pairs = (0..settings.len(env)? / 2)
            .map(|pair| Ok((string_at(env, &settings, 2 * pair)?, string_at(env, &settings, 2 * pair + 1)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut settings = Settings::parse(&prefix.try_to_string(env)?, pairs)?;
        settings.encrypt = encrypt;
        let resources = Resources {
            native_memory: fit("the native memory", native_memory)?,
            task_slots: fit("the number of task slots", task_slots)?,
        };
        let _context = runtime::start(resources.task_slots)?.enter();
        Ok(CLIENTS.insert(Client {
            has_cluster: settings.cluster.is_some(),
            falls_back: settings.fallback,
            manager: PageManager::new(settings, resources, faro_shuffle::Env::system()).with_engine_files()?,
            handles: Mutex::default(),
        }))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn has_cluster<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong) -> jboolean {
    guard(env, |_| Ok(CLIENTS.get(client)?.has_cluster))
}

#[jni_mangle("faro.core.Native")]
pub fn falls_back<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong) -> jboolean {
    guard(env, |_| Ok(CLIENTS.get(client)?.falls_back))
}

#[jni_mangle("faro.core.Native")]
pub fn start_master<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    client: jlong,
    bind_host: JString<'local>,
    advertise_host: JString<'local>,
    app_id: JString<'local>,
    app_name: JString<'local>,
    user: JString<'local>,
) {
    guard(env, |env| {
        let options = MasterOptions {
            bind_host: bind_host.try_to_string(env)?,
            advertise_host: advertise_host.try_to_string(env)?,
            app: AppInfo {
                id: app_id.try_to_string(env)?,
                name: app_name.try_to_string(env)?,
                user: user.try_to_string(env)?,
            },
        };
        // Not in slices: a name that takes longer than one to resolve would never be resolved.
        Ok(runtime::block_on(CLIENTS.get(client)?.manager.start_master(options))?)
    })
}

#[jni_mangle("faro.core.Native")]
pub fn register<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    client: jlong,
    shuffle: jlong,
    maps: jint,
    partitions: jint,
    layout: jint,
    digest: jboolean,
    combine: jboolean,
    movable: jboolean,
    declared: jboolean,
) -> jlong {
    guard(env, |_| {
        let client = CLIENTS.get(client)?;
        let spec = ShuffleSpec {
            id: ShuffleKey(shuffle.cast_unsigned()),
            maps: fit("the number of maps", maps)?,
            partitions: fit("the number of partitions", partitions)?,
            layout: parse_layout(layout)?,
            digest,
            combine,
            movable,
            declared,
        };
        Ok(REGISTRATIONS.insert(Mutex::new(Box::pin(async move { client.manager.register_shuffle(spec).await }))))
    })
}

#[jni_mangle("faro.core.Native")]
pub fn await_registration<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    registration: jlong,
) -> JByteArray<'local> {
    guard(env, |env| {
        let Some(handle) = for_a_slice(REGISTRATIONS.get(registration)?.lock().as_mut())? else {
            return Ok(JByteArray::default());
        };
        Ok(env.byte_array_from_slice(&handle.to_bytes())?)
    })
}

#[jni_mangle("faro.core.Native")]
pub fn is_local<'local>(env: EnvUnowned<'local>, _: JClass<'local>, handle: JByteArray<'local>) -> jboolean {
    guard(env, |env| Ok(ShuffleHandle::from_bytes(&env.convert_byte_array(&handle)?)?.store() != StoreKind::Remote))
}

#[jni_mangle("faro.core.Native")]
pub fn close_registration<'local>(env: EnvUnowned<'local>, _: JClass<'local>, registration: jlong) {
    guard(env, |_| {
        REGISTRATIONS.remove(registration);
        Ok(())
    })
}

#[jni_mangle("faro.core.Native")]
pub fn unregister<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong, shuffle: jlong) {
    guard(env, |_| {
        // An engine's cleaner may still be running after the stop, which released everything.
        if let Some(client) = CLIENTS.find(client) {
            let id = ShuffleKey(shuffle.cast_unsigned());
            client.handles.lock().retain(|_, handle| handle.id() != id);
            client.manager.unregister_shuffle(id);
        }
        Ok(())
    })
}

#[jni_mangle("faro.core.Native")]
pub fn stop<'local>(env: EnvUnowned<'local>, _: JClass<'local>, client: jlong) {
    guard(env, |_| {
        if let Some(client) = CLIENTS.remove(client) {
            runtime::block_on(client.manager.stop());
        }
        logs::wake();
        Ok(())
    })
}
