//! Users' text, on its way to a terminal or a log.

use std::fmt::Write;

/// `text` on one line, with escapes in place of what would steer a terminal or reorder the line. The escapes are
/// JSON's, so a line of JSON keeps its meaning.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders =
            matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\n' => out.push_str("\\n"),
            _ if c.is_control() || reorders => write!(out, "\\u{:04x}", u32::from(c)).expect("a string takes any text"),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}"), r"a\u001b[2J\u000d\n\u009b\u202e");
        assert_eq!(printable(r"año 日本 <b> C:\jobs"), r"año 日本 <b> C:\jobs");
    }
}
