//! The calls behind `faro.core.Shuffle`: sealing a handle with the engine's secret.

use faro_shuffle::ShuffleHandle;
use jni::objects::{JByteArray, JClass};
use jni::{EnvUnowned, jni_mangle};

use crate::guard::guard;

#[jni_mangle("faro.core.Native")]
pub fn seal<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: JByteArray<'local>,
    secret: JByteArray<'local>,
) -> JByteArray<'local> {
    guard(env, |env| {
        let sealed = ShuffleHandle::seal(&env.convert_byte_array(&handle)?, &env.convert_byte_array(&secret)?);
        Ok(env.byte_array_from_slice(&sealed)?)
    })
}

#[jni_mangle("faro.core.Native")]
pub fn unseal<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    sealed: JByteArray<'local>,
    secret: JByteArray<'local>,
) -> JByteArray<'local> {
    guard(env, |env| {
        let handle = ShuffleHandle::unseal(&env.convert_byte_array(&sealed)?, &env.convert_byte_array(&secret)?)?;
        Ok(env.byte_array_from_slice(&handle)?)
    })
}
