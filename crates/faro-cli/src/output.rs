//! Standard output: lines, tables, and figures as people read them.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use bytesize::ByteSize;
use comfy_table::{CellAlignment, presets};
use faro_net::printable;

/// The most characters of a name that a table shows.
const LONGEST_NAME: usize = 40;

/// Prints `text` and ends its line. When the reader has left, the command goes on to its own exit code.
pub fn say(text: impl Display) -> io::Result<()> {
    match io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints `value` as one line of JSON.
pub fn say_json(value: &impl serde::Serialize) -> io::Result<()> {
    say(printable(&serde_json::to_string(value)?))
}

/// A table whose cells may hold any text. A heading that ends in `>` is over figures, which line up on the right, and
/// a column with nothing in it is left out.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let kept: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(kept.iter().map(|&column| headings[column].trim_end_matches('>')));
    table.add_rows(rows.iter().map(|row| kept.iter().map(|&column| printable(&row[column]))));
    for (column, &index) in table.column_iter_mut().zip(&kept) {
        column.set_padding((0, 2));
        if headings[index].ends_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A name, cut to fit a table.
pub fn short(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

/// A size.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// A time, in its two largest units.
pub fn time(ms: u64) -> String {
    match ms.saturating_add(500) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds / 3600 % 24),
    }
}

/// `number` of `noun`, whose plural is regular.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` of `items`, and how many more there are.
pub fn some_of(items: &[impl Display], most: usize) -> String {
    let named = items.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
