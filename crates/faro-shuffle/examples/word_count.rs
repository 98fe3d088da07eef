//! Counts the words of some files, with a map for each file, and prints them in order.
//!
//! ```sh
//! cargo run --example word_count -- README.md LICENSE
//! ```

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use faro_shuffle::{BoundedPool, Bytewise, HashPartitioner, MapStatus, Plan, ShuffleManager, Writer};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let files: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if files.is_empty() {
        return Err("name the files whose words to count".into());
    }
    word_count(&files, BufWriter::new(io::stdout()))
}

fn word_count(files: &[PathBuf], mut out: impl Write) -> Result<()> {
    let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
    let add = |_word: &[u8], sum: &mut Vec<u8>, more: &[u8]| {
        let total = count(sum) + count(more);
        sum.copy_from_slice(&total.to_le_bytes());
    };
    let plan = Plan::new(files.len().try_into()?, HashPartitioner::new(4)).combine(add).order(Bytewise);
    let shuffle = manager.register_shuffle(plan)?;

    let mut winners = Vec::new();
    for (map, file) in (0..).zip(files) {
        let status = write_words(file, manager.writer(&shuffle, map)?);
        winners.push(status.map_err(|error| format!("{}: {error}", file.display()))?);
    }

    // An engine would give each reducer a few partitions. One reader of them all gives one ordered list.
    let mut reader = manager.reader(&shuffle, .., .., &winners)?;
    while let Some((word, sum)) = reader.read()? {
        writeln!(out, "{} {}", String::from_utf8_lossy(word), count(sum))?;
    }
    manager.unregister_shuffle(&shuffle);
    Ok(out.flush()?)
}

fn write_words(file: &Path, mut writer: Writer) -> Result<MapStatus> {
    for line in BufReader::new(File::open(file)?).lines() {
        for word in line?.to_lowercase().split(|letter: char| !letter.is_alphanumeric()) {
            if !word.is_empty() {
                writer.write(word, 1_u64.to_le_bytes())?;
            }
        }
    }
    Ok(writer.finish()?)
}

fn count(value: &[u8]) -> u64 {
    u64::from_le_bytes(value.try_into().expect("a count has eight bytes"))
}

#[test]
fn words_are_counted_across_files() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let files = ["a", "b", "c"].map(|name| dir.path().join(name));
    for (file, text) in files.iter().zip(["The cat, the hat.\r\nÉté", "", "the end of the été cat"]) {
        std::fs::write(file, text)?;
    }
    let mut out = Vec::new();
    word_count(&files, &mut out)?;
    assert_eq!(String::from_utf8(out)?, "cat 2\nend 1\nhat 1\nof 1\nthe 4\nété 2\n");
    Ok(())
}
