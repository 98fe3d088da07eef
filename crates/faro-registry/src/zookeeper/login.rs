//! The file that says how to log in to ZooKeeper, and who else may use the nodes that this client creates.
//!
//! No message repeats a value from it, and nothing here can be printed.

use std::path::Path;

use toml::{Table, Value};
use zookeeper_client::{Acl, AuthId, Connector, Permission, SaslOptions};

use crate::RegistryError;

pub struct Login {
    sasl: bool,
    user: String,
    password: String,
    /// All rights for this client, and then the file's entries.
    pub acl: Vec<Acl>,
}

impl Login {
    pub async fn read(file: &Path) -> Result<Self, RegistryError> {
        let owned = file.to_owned();
        let text = tokio::task::spawn_blocking(|| std::fs::read_to_string(owned)).await;
        let text = text.map_err(std::io::Error::from).flatten().map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|cause| {
            RegistryError::Refused(format!("cannot use the ZooKeeper login in {}: {cause}", file.display()))
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            format!("line {} is not TOML; write key = \"value\"", 1 + before.filter(|&byte| byte == b'\n').count())
        })?;
        let mut table: Table = table.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        let mut take = |key: &str| match table.remove(key) {
            Some(Value::String(value)) if !value.is_empty() => Ok(value),
            Some(_) => Err(format!("{key} must be text in quotes, and not empty")),
            None => Err(format!("{key} is missing")),
        };
        let sasl = match take("scheme")?.trim().to_lowercase().as_str() {
            "digest" => false,
            "sasl" => true,
            _ => return Err("scheme must be \"digest\" or \"sasl\" (DIGEST-MD5); Kerberos is not supported".into()),
        };
        let (user, password) = (take("user")?, take("password")?);
        let mut acl = vec![Acl::new(Permission::ALL, AuthId::new("auth", ""))];
        let entries = match table.remove("acl") {
            Some(Value::Array(entries)) => entries,
            entry => entry.into_iter().collect(),
        };
        for (entry, number) in entries.iter().zip(1..) {
            let bad = || format!("entry {number} of acl is not SCHEME:ID:RIGHTS, as in \"sasl:faro-worker:cdrwa\"");
            acl.push(entry.as_str().and_then(parse_acl).ok_or_else(bad)?);
        }
        match table.is_empty() {
            true => Ok(Self { sasl, user, password, acl }),
            false => Err("its only keys are scheme, user, password and acl".into()),
        }
    }

    pub fn apply(&self, connector: Connector) -> Connector {
        match self.sasl {
            true => connector.with_sasl(SaslOptions::digest_md5(self.user.clone(), self.password.clone())),
            false => connector.with_auth("digest", format!("{}:{}", self.user, self.password).as_bytes()),
        }
    }
}

/// An entry as ZooKeeper's `setAcl` takes it.
fn parse_acl(entry: &str) -> Option<Acl> {
    let (scheme, rest) = entry.trim().split_once(':')?;
    let (id, letters) = rest.rsplit_once(':').filter(|(id, letters)| !id.is_empty() && !letters.is_empty())?;
    let right = |letter: char| match letter.to_ascii_lowercase() {
        'c' => Some(Permission::CREATE),
        'd' => Some(Permission::DELETE),
        'r' => Some(Permission::READ),
        'w' => Some(Permission::WRITE),
        'a' => Some(Permission::ADMIN),
        _ => None,
    };
    let rights = letters.chars().try_fold(Permission::NONE, |rights, letter| Some(rights | right(letter)?))?;
    Some(Acl::new(rights, AuthId::new(&scheme.to_lowercase(), id)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_read_as_editors_save_it() {
        let text =
            "\u{feff}# ours\r\nScheme = 'SASL'\r\n user=\"a\"\r\npassword = ' b:c'\r\nacl = ['digest:x:aGFzaA==:Rd']";
        let Ok(Login { sasl: true, user, password, acl }) = Login::parse(text) else { panic!("not read") };
        assert_eq!((user.as_str(), password.as_str()), ("a", " b:c"));
        assert_eq!(acl[1..], [Acl::new(Permission::READ | Permission::DELETE, AuthId::new("digest", "x:aGFzaA=="))]);
    }

    #[test]
    fn a_bad_login_names_its_fault_and_never_its_password() {
        for (rest, cause) in [
            ("scheme = 'sasl'\npassword = hunter2", "line 3"),
            ("scheme = 'sasl'\npassword = ['hunter2']", "in quotes"),
            ("scheme = 'sasl'\npasword = 'hunter2'", "password is missing"),
            ("scheme = 'gssapi'\npassword = 'hunter2'", "Kerberos"),
            ("scheme = 'sasl'\npassword = 'x'\nhunter2 = 1", "only keys"),
            ("scheme = 'sasl'\npassword = 'x'\nacl = 'digest:a:hunter2'", "entry 1"),
        ] {
            let error = Login::parse(&format!("user = 'a'\n{rest}")).err().unwrap();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
