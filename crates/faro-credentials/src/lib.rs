//! Credential files, and the keys derived from them.
