//! The one way in from Java: runs a call inside the runtime, and turns its error or panic into an exception.

use std::any::Any;

use faro_shuffle::ErrorKind;
use jni::errors::ErrorPolicy;
use jni::objects::JLongArray;
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, jni_str};

use crate::runtime;

/// Why a call failed.
pub enum Failure {
    /// The engine has to recompute.
    Lost(String),
    /// Anything else.
    Other(String),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<faro_shuffle::Error> for Failure {
    fn from(error: faro_shuffle::Error) -> Self {
        match error.kind() {
            ErrorKind::Lost => Self::Lost(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Self::Other(format!("a call into the JVM failed: {error}"))
    }
}

/// Converts between Java's signed numbers and Faro's unsigned ones, naming a value that does not fit.
pub fn fit<T: TryFrom<N>, N: Copy + std::fmt::Display>(what: &str, value: N) -> Result<T> {
    T::try_from(value).map_err(|_| Failure::Other(format!("{what} is out of range: {value}")))
}

/// A Java array with the same bits as `values`.
pub fn long_array<'local>(env: &mut Env<'local>, values: impl IntoIterator<Item = u64>) -> Result<JLongArray<'local>> {
    let values: Vec<_> = values.into_iter().map(u64::cast_signed).collect();
    let array = env.new_long_array(values.len())?;
    array.set_region(env, 0, &values)?;
    Ok(array)
}

/// Runs `call`. If it fails, Java sees an exception and the returned default is ignored.
pub fn guard<'local, T: Default>(mut env: EnvUnowned<'local>, call: impl FnOnce(&mut Env<'local>) -> Result<T>) -> T {
    env.with_env(|env| {
        let _context = runtime::enter();
        call(env)
    })
    .resolve::<Throw>()
}

struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'local: 'call, 'call> = ();

    fn on_error<'local: 'call, 'call>(env: &mut Env<'local>, _: &mut (), failure: Failure) -> jni::errors::Result<T> {
        // An exception that is already pending, such as an OutOfMemoryError, is the real cause.
        if !env.exception_check() {
            let (class, message) = match failure {
                Failure::Lost(message) => (jni_str!("faro/core/DataLostException"), message),
                Failure::Other(message) => (jni_str!("faro/core/FaroException"), message),
            };
            // This returns an error even when it works, to say that an exception is now pending.
            let _ = env.throw_new(class, JNIString::new(message));
        }
        Ok(T::default())
    }

    fn on_panic<'local: 'call, 'call>(
        env: &mut Env<'local>,
        captures: &mut (),
        panic: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        let message = format!("a bug in Faro's native library: {}", text.unwrap_or("a panic with no message"));
        Self::on_error(env, captures, Failure::Other(message))
    }
}
