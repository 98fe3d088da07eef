//! What a client shows a server, and whom it trusts.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use faro_credentials::{Error, File, Pass, Result};
use faro_format::AppId;
use rustls::ClientConfig;

use crate::current::Current;
use crate::gate::Lock;
use crate::message::{AppInfo, Hello};
use crate::{Env, Role, tls};

/// What a client shows a server. Clones follow the same credentials.
#[derive(Clone)]
pub struct Identity {
    pub(crate) hello: Hello,
    holder: Holder,
}

#[derive(Clone)]
enum Holder {
    Nobody,
    Client(Current<Keys>),
    Worker(Current<Lock>),
}

/// The servers that a client trusts, and the passes that it proves to them.
pub(crate) struct Keys {
    pub tls: Arc<ClientConfig>,
    pub passes: Vec<Pass>,
}

impl Keys {
    pub fn new(passes: Vec<Pass>) -> Result<Self> {
        Ok(Self { tls: tls::client_config(passes.iter().map(|pass| pass.authority.as_slice()))?, passes })
    }
}

/// A client without credentials.
impl From<Hello> for Identity {
    fn from(hello: Hello) -> Self {
        Self { hello, holder: Holder::Nobody }
    }
}

impl Identity {
    /// The operator whose file this is; or the master of a new application, of the tenant whose file this is or of
    /// none. It follows the file, so that a renewed one is taken up. Reads from disk.
    pub fn load(file: Option<&Path>, env: &Env) -> Result<Self> {
        let nonce = env.entropy.draw();
        let Some(file) = file else { return Ok(Hello::new(AppId(nonce)).into()) };
        let keys = Current::follow(file, move |file, before: Option<&Keys>| {
            let File::Client(credential) = file else { return Err(file.mistaken_for("a tenant's or an operator's")) };
            let pass = credential.pass(nonce);
            match before.map(|keys| &keys.passes[0]).filter(|before| before.app() != pass.app()) {
                Some(before) => Err(Error::new(format_args!("it is no longer the file of {}", before.claims.name))),
                None => Keys::new(vec![pass]),
            }
        })?;
        Ok(Self { hello: Hello::new(keys.get().passes[0].app()), holder: Holder::Client(keys) })
    }

    /// The holder of `pass`.
    pub fn holding(pass: Pass) -> Result<Self> {
        Ok(Self { hello: Hello::new(pass.app()), holder: Holder::Client(Current::new(Keys::new(vec![pass])?)) })
    }

    /// A client that says `hello`, inside TLS, to the one server that has this certificate of [`crate::Gate::private`].
    pub fn pinned(hello: Hello, certificate: &[u8]) -> Result<Self> {
        let keys = Keys { tls: tls::client_config([certificate])?, passes: Vec::new() };
        Ok(Self { hello, holder: Holder::Client(Current::new(keys)) })
    }

    pub(crate) fn observer(lock: Current<Lock>) -> Self {
        Self { hello: Hello::new(AppId(0)), holder: Holder::Worker(lock) }
    }

    /// The same client, which also says how the engine knows its application.
    #[must_use]
    pub fn with_info(mut self, info: AppInfo) -> Self {
        self.hello.info = Some(info);
        self
    }

    /// Its application.
    pub fn app(&self) -> AppId {
        self.hello.app_id().unwrap_or_default()
    }

    /// What a server will take it for.
    pub fn role(&self) -> Role {
        self.pass().map_or(Role::Anyone, |pass| pass.purpose().into())
    }

    /// When its credential expires, in seconds since 1970.
    pub fn expires(&self) -> Option<i64> {
        self.pass()?.claims.expires
    }

    /// The pass that it holds now.
    pub fn pass(&self) -> Option<Pass> {
        self.keys()?.passes.last().cloned()
    }

    /// Takes `pass` in place of the one that it was [holding](Self::holding). Its sessions greet again.
    pub fn replace_pass(&self, pass: Pass) -> Result<()> {
        if let Holder::Client(keys) = &self.holder
            && keys.get().passes.last() != Some(&pass)
        {
            keys.set(Keys::new(vec![pass])?);
        }
        Ok(())
    }

    pub(crate) fn keys(&self) -> Option<Arc<Keys>> {
        match &self.holder {
            Holder::Nobody => None,
            Holder::Client(keys) => Some(keys.get()),
            Holder::Worker(lock) => Some(lock.get().observer.clone()),
        }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("app", &self.app()).field("role", &self.role()).finish_non_exhaustive()
    }
}
