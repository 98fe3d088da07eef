//! Queues `tracing` events for a Java thread to collect. The queue is bounded, and says how many lines it dropped.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use faro_net::printable;
use jni::objects::{JClass, JString};
use jni::sys::jint;
use jni::{EnvUnowned, jni_mangle};
use parking_lot::{Condvar, Mutex};
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use crate::guard::{fit, guard};

const MAX_LINES: usize = 1024;

struct Queue {
    lines: VecDeque<String>,
    dropped: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: VecDeque::new(), dropped: 0 });
static CHANGED: Condvar = Condvar::new();

/// Starts queueing. The first call in a process decides the level.
pub fn start(debug: bool) {
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(if debug { Level::DEBUG } else { Level::INFO })
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_writer(Line(Level::INFO))
        .finish();
    let _already_started = tracing::subscriber::set_global_default(subscriber);
}

/// Makes the collecting thread return to Java.
pub fn wake() {
    CHANGED.notify_all();
}

/// Takes one event, which the formatter writes in one call.
struct Line(Level);

impl MakeWriter<'_> for Line {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self(*event.level())
    }
}

impl io::Write for Line {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let line = format!("{:.1}{}", self.0.as_str(), printable(String::from_utf8_lossy(text).trim()));
        let mut queue = QUEUE.lock();
        if queue.lines.len() < MAX_LINES {
            queue.lines.push_back(line);
            CHANGED.notify_one();
        } else {
            queue.dropped += 1;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn next_line(wait: Duration) -> Option<String> {
    let mut queue = QUEUE.lock();
    if queue.lines.is_empty() {
        if queue.dropped > 0 {
            return Some(format!("W{} log lines came too fast and were dropped", std::mem::take(&mut queue.dropped)));
        }
        CHANGED.wait_for(&mut queue, wait);
    }
    queue.lines.pop_front()
}

#[jni_mangle("faro.core.Native")]
pub fn next_log_line<'local>(env: EnvUnowned<'local>, _: JClass<'local>, wait_millis: jint) -> JString<'local> {
    guard(env, |env| match next_line(Duration::from_millis(fit("a wait", wait_millis)?)) {
        Some(line) => Ok(env.new_string(line)?),
        None => Ok(JString::default()),
    })
}
